"""Data in, rule objects out. The estimators load on first use, because scikit-learn is slow to import."""

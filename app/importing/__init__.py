"""`neurules import`: from DMN models and spreadsheets to rule files."""

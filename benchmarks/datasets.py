"""The tables of the data folder: CSV with a header, empty cells missing, and the class last."""

from __future__ import annotations

from pathlib import Path

import pandas as pd


def read_table(folder: str | Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """The features and the class, as text. `folder` is the data folder, or its `tables` folder."""
    tables = Path(folder) / "tables"
    path = (tables if tables.is_dir() else Path(folder)) / f"{name}.csv"
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False)
    return frame.iloc[:, :-1], frame.iloc[:, -1].astype(str)


def as_numbers(features: pd.DataFrame) -> pd.DataFrame:
    """For peers that need numbers: a column for each category, and the median in missing cells."""
    numbers = pd.get_dummies(features.dropna(axis="columns", how="all"), dtype=float).astype(float)
    return numbers.fillna(numbers.median())

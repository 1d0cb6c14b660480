import pytest


@pytest.fixture(autouse=True)
def own_folder_and_colours(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NO_COLOR", raising=False)

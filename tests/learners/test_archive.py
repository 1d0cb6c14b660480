import hashlib
import io
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import neurules
from neurules.learners import ADFClassifier
from neurules.learners.models import archive

SAMPLES = Path(__file__).parent / "archives"
"""One stored model of each kind, with its answers. Later releases must open these: never rewrite them."""
RECORDED = json.loads((SAMPLES / "answers.json").read_text())


def fitted(seed=0, method="local"):
    X = np.random.default_rng(seed).normal(size=(30, 2))
    return ADFClassifier(method).fit(X, X[:, 0] > 0)


def open_bytes(tmp_path, content, method="adf"):
    (tmp_path / "m.npz").write_bytes(content)
    return archive.open_model(tmp_path / "m.npz", method, hashlib.sha256(content).hexdigest())


def altered(change):
    arrays = dict(np.load(io.BytesIO(archive.pack(fitted().model_))))
    header = json.loads(arrays["header"].tobytes())
    change(arrays, header)
    buffer = io.BytesIO()
    np.savez(buffer, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    return buffer.getvalue()


@pytest.mark.parametrize("kind", [kind for kinds in archive.KINDS.values() for kind in kinds])
def test_a_stored_model_of_each_kind_opens_and_gives_its_recorded_answers(kind):
    system = neurules.load(SAMPLES / f"{kind}.rules")
    for case, recorded in zip(RECORDED["cases"], RECORDED[kind], strict=True):
        assert system.infer(case).probabilities("fault") == pytest.approx(recorded, abs=1e-6)


def test_consulting_a_stored_model_imports_no_learning_library():
    program = f"""
import pathlib, sys, neurules
for path in pathlib.Path({str(SAMPLES)!r}).glob("*.rules"):
    assert "temp" in str(neurules.load(path).infer({{"temp": 75}}).how("fault"))
print(sorted({{"sklearn", "pandas", "polars", "scipy"}} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"


def test_the_same_seed_gives_the_same_bytes():
    assert archive.pack(fitted().model_) == archive.pack(fitted().model_) != archive.pack(fitted(1).model_)


def test_identifiers_are_not_stored_and_the_series_keeps_no_rows(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"name": [f"patient-{n}" for n in range(40)], "case_id": random.permutation(40) + 7000})
    X[["a", "b"]] = random.normal(size=(40, 2))
    for method, keeps_rows in (("point", True), ("series", False)):
        model = ADFClassifier(method).fit(X, np.r_[X["a"][:39] > 0, 2])
        with np.load(model.save(tmp_path / "m.rules")) as arrays:
            assert b"patient" not in arrays["header"].tobytes()
            numbers = np.concatenate([array.ravel() for array in arrays.values()])
        assert list(neurules.load(tmp_path / "m.rules").inputs) == ["a", "b"]
        scaled = model.model_.scaling.columns(X[["a", "b"]].to_numpy())
        assert np.isin(scaled, numbers).all(axis=1).any() == keeps_rows


@pytest.mark.parametrize("sizes", [(1,), (2, 2), (3, 3), (9, 1), (12, 7, 2), (150, 4, 1)])
@pytest.mark.parametrize("copies", [1, 6])
def test_the_default_keeps_no_row_in_any_array_however_few_the_rows(sizes, copies):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(size=(len(y), 8)) + 3 * y[:, None]
    model = ADFClassifier().fit(np.tile(X, (copies, 1)), np.tile(y, copies)).model_
    arrays = np.load(io.BytesIO(archive.pack(model)))
    cases = X[:, : len(model.categories)]
    scaled = model.scaling.columns(cases)
    numbers = np.concatenate([arrays[name].ravel() for name in arrays])
    assert not np.isclose(
        np.r_[cases.ravel(), scaled[scaled != 0]][:, None], numbers, rtol=1e-9, atol=0
    ).any()
    surface = model.smooth.surface
    if sum(sizes) > 4:
        for points in (model.population.members, surface.centres / surface.stretch):
            assert np.linalg.norm(points[:, None] - scaled, axis=2).min() > 0.3
        assert model.population.weights.min() >= 5 * copies
    assert not model.population.unfamiliar(scaled).any()


def test_the_only_row_of_a_class_cannot_be_found_by_asking_the_model():
    X = np.random.default_rng(0).normal(size=(41, 2))
    model = ADFClassifier().fit(X, np.r_[X[:40, 0] > 0, 2])
    assert model.predict_proba(X)[:, 2] == pytest.approx(1 / 41)
    assert model.score(X[:40], X[:40, 0] > 0) > 0.9


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (Path.unlink, "is missing"),
        (lambda path: path.write_bytes(archive.pack(fitted(1).model_)), "is stale"),
        (lambda path: path.write_bytes(path.read_bytes()[:500]), "is damaged"),
        (lambda path: path.write_bytes(b""), "is damaged"),
    ],
)
def test_a_missing_stale_or_damaged_archive_is_a_clear_error(tmp_path, spoil, message):
    arrays = fitted().save(tmp_path / "m.rules")
    spoil(arrays)
    with pytest.raises(neurules.NeurulesError, match=rf"m\.rules:\d+:1: .*{arrays.name} {message}"):
        neurules.load(tmp_path / "m.rules")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda arrays, header: header.update(format=2), "in format 2.*Upgrade"),
        (lambda arrays, header: header.update(kind="new"), "later release"),
        (lambda arrays, header: header.update(method="chaotic"), "not 'adf'"),
        (lambda arrays, header: header["settings"].update(blend="half"), "'blend' is not a number"),
        (lambda arrays, header: arrays.pop("link"), "'link' is missing"),
        (lambda arrays, header: arrays.update(fixed=arrays["fixed"][1:]), "does not fit"),
        (lambda arrays, header: arrays.update(link=np.array([np.nan, 1])), "out of range"),
        (lambda arrays, header: arrays.update(link=np.ones(3)), "is damaged"),
        (lambda arrays, header: arrays.update(link=np.array([{}, {}])), "not a plain array"),
        (
            lambda arrays, header: arrays.update({f"a{n}": np.ones(1) for n in range(64)}),
            "more than 64 arrays",
        ),
    ],
)
def test_contents_are_checked_even_when_the_checksum_fits(tmp_path, change, message):
    with pytest.raises(neurules.FileError, match=message):
        open_bytes(tmp_path, altered(change))


def test_sizes_are_checked_before_anything_is_unpacked(tmp_path, monkeypatch):
    claim, zeros = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(claim, "w") as zipped, zipped.open("rows.npy", "w") as stream:
        np.lib.format.write_array_header_1_0(
            stream, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
        )
    with pytest.raises(neurules.FileError, match="size that it states"):
        open_bytes(tmp_path, claim.getvalue())
    monkeypatch.setattr(archive, "MOST_BYTES", 2000)
    np.savez_compressed(zeros, rows=np.zeros(1000))
    with pytest.raises(neurules.FileError, match="arrays take more than 2,000 bytes"):
        open_bytes(tmp_path, zeros.getvalue())
    with pytest.raises(neurules.DataError, match="cannot be saved"):
        archive.pack(fitted().model_)


def test_saving_again_removes_the_old_arrays_unless_a_copy_needs_them(tmp_path):
    first = fitted(0).save(tmp_path / "m.rules")
    second = fitted(1).save(tmp_path / "m.rules")
    assert not first.exists()
    shutil.copy(tmp_path / "m.rules", tmp_path / "m.rules.bak")
    third = fitted(2).save(tmp_path / "m.rules")
    assert fitted(2).save(tmp_path / "m.rules") == third
    assert set(tmp_path.glob("*.npz")) == {second, third}


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        ("write_text", KeyboardInterrupt),
        ("_remove_unused", KeyboardInterrupt),
        ("write_text", neurules.FileError),
    ],
)
def test_the_rule_file_loads_wherever_saving_stops(tmp_path, monkeypatch, step, fault):
    def stop(*_):
        raise fault

    fitted(0).save(tmp_path / "m.rules")
    monkeypatch.setattr(archive, step, stop)
    with pytest.raises(fault):
        fitted(1).save(tmp_path / "m.rules")
    assert neurules.load(tmp_path / "m.rules").infer({"x0": 1, "x1": 0})["class"] is True
    assert len(list(tmp_path.glob("*.npz"))) == (1 if fault is neurules.FileError else 2)

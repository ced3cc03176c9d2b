import dataclasses
import io
import os
import pickle
import struct
import zlib

import numpy as np
import pandas as pd
import pytest
import zstandard
from kinds import every_kind, make, mixed_table, outputs
from sklearn import ensemble

import hornbeam as hb
from hornbeam.model import file, parts


def as_bytes(tree):
    return {name: np.asarray(array).tobytes() for name, array in tree.__getstate__().items()}


def plain(history):
    return dataclasses.asdict(history)


@every_kind
def test_a_saved_model_opens_whole(name, tmp_path):
    X, y = mixed_table(300)
    model = make(name).fit(X, y, np.random.default_rng(0).random(300))
    model.save(tmp_path / "model")
    loaded = hb.load(tmp_path / "model")
    assert repr(loaded) == repr(model)
    np.testing.assert_equal(vars(loaded) | {"model_": None}, vars(model) | {"model_": None})
    for ours, theirs in zip(model.model_.ensemble.trees, loaded.model_.ensemble.trees, strict=True):
        assert as_bytes(ours) == as_bytes(theirs)
    np.testing.assert_equal(plain(loaded.model_.history), plain(model.model_.for_sharing().history))
    assert np.array_equal(outputs(loaded, X), outputs(model, X))


def test_parameters_of_every_type_are_saved(tmp_path):
    X, y = mixed_table(100)
    member = hb.DecisionTreeClassifier(
        class_weight={False: 2},
        cost_matrix={(False, True): 3.5},
        monotonic_cst=np.array([1, 0, 0]),
        max_depth=np.int8(3),
    )
    model = hb.BaggingClassifier(
        member, categorical_features=("count",), random_state=np.random.RandomState(1)
    )
    model.fit(X, y > 0).save(tmp_path / "model")
    loaded = hb.load(tmp_path / "model")
    np.testing.assert_equal(loaded.estimator.get_params(), member.get_params())
    assert np.array_equal(loaded.fit(X, y > 0).predict_proba(X), model.fit(X, y > 0).predict_proba(X))


@pytest.fixture
def saved(tmp_path):
    X, y = mixed_table(200)
    model = hb.RandomForestClassifier(2, max_depth=3, random_state=0).fit(X, y)
    model.save(tmp_path / "model")
    return tmp_path / "model", X, model


def test_any_cut_or_changed_byte_is_an_error(saved):
    path, random = saved[0], np.random.default_rng(0)
    whole = path.read_bytes()
    for place in [*range(16), *random.integers(len(whole), size=100), len(whole) - 1]:
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"damaged|not a Hornbeam model|format version"):
                hb.load(path)


def test_an_edited_file_with_a_mended_checksum_is_refused_or_safe_to_use(saved):
    (path, X, _), random = saved, np.random.default_rng(0)
    whole, n_refused = path.read_bytes(), 0
    contents, rest = [], whole[12:-4]
    while rest:
        end = 8 + int.from_bytes(rest[:8], "little")
        contents.append(zstandard.decompress(rest[8:end]))
        rest = rest[end:]
    for part in random.choice(3, 900, p=[0.1, 0.3, 0.6]):
        edited = list(map(bytearray, contents))
        edited[part][random.integers(len(edited[part]))] = random.choice(
            [0, 1, 2, 255, ord("9"), ord("-"), random.integers(256)]
        )
        frames = [zstandard.compress(bytes(content)) for content in edited]
        body = whole[:12] + b"".join(struct.pack("<Q", len(frame)) + frame for frame in frames)
        path.write_bytes(body + struct.pack("<I", zlib.crc32(body)))
        try:
            assert hb.load(path).predict_proba(pd.concat([X] * 5)).shape == (1000, 3)
        except ValueError:
            n_refused += 1
    assert 200 < n_refused < 900


@pytest.mark.parametrize(
    ("field", "value", "reason"),
    [
        ("column", 99, "split columns"),
        ("weight", -1, "weights"),
        ("weight", np.nan, "weights"),
        ("first_child", 2, "children"),
        ("n_children", 1, "tests"),
        ("missing_branch", 2, "branches"),
        ("unlisted_branch", -3, "branches"),
        ("threshold", np.nan, "tests"),
        ("first_pair", 5, "category lists"),
    ],
)
def test_an_unsound_tree_is_neither_made_nor_saved_nor_opened(field, value, reason, tmp_path, monkeypatch):
    model = hb.DecisionTreeRegressor().fit([[0], [1], [2], [3]], [0, 1, 2, 3]).model_
    model.ensemble.trees[0].nodes[field][0] = value
    unsound = f": its .*{reason} are not valid"
    with pytest.raises(ValueError, match="not sound" + unsound):
        hb.Model.checked(model.schema, model.outputs, model.ensemble)
    with pytest.raises(ValueError, match="not sound" + unsound):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(file, "check_model", lambda _: None)
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="damaged" + unsound):
        hb.load(tmp_path / "model")


def test_a_file_object_takes_the_same_bytes_and_stays_open(saved):
    path, X, model = saved
    buffer = io.BytesIO()
    model.save(buffer)
    assert buffer.getvalue() == path.read_bytes()
    buffer.seek(0)
    assert np.array_equal(hb.load(buffer).predict_proba(X), model.predict_proba(X))
    with pytest.raises(TypeError, match="binary file object"):
        model.save(io.StringIO())
    with pytest.raises(ValueError, match="holds a RandomForestClassifier, not a CARTClassifier"):
        hb.load(path, hb.CARTClassifier)


def test_optional_node_arrays_are_saved_for_the_trees_that_have_them(saved):
    path, _, forest = saved
    model, (first, second) = forest.model_, forest.model_.ensemble.trees
    second = dataclasses.replace(second, totals=second.values * 7, exposure=second.nodes["weight"] / 2)
    dataclasses.replace(model, ensemble=dataclasses.replace(model.ensemble, trees=(first, second))).save(path)
    assert list(map(as_bytes, hb.Model.load(path).ensemble.trees)) == [as_bytes(first), as_bytes(second)]


@pytest.mark.parametrize("settings", [{}, {"min_samples_leaf": 5}, {"bootstrap": False, "max_features": 2}])
@pytest.mark.parametrize("n_classes", [0, 2, 30])
def test_a_forest_comes_back_whole_from_a_quarter_of_scikit_learns_pickle(n_classes, settings, tmp_path):
    random = np.random.default_rng(0)
    X, weights = (
        random.normal(size=(3000, 5)),
        None if "min_samples_leaf" in settings else random.random(3000),
    )
    y = X[:, 0] + random.normal(size=3000)
    y = y.argsort().argsort() * n_classes // 3000 if n_classes else y
    name = "RandomForestClassifier" if n_classes else "RandomForestRegressor"
    ours = getattr(hb, name)(12, random_state=0, **settings).fit(X, y, weights)
    ours.save(tmp_path / "model")
    theirs = getattr(ensemble, name)(12, random_state=0, **settings).fit(X, y, weights)
    assert (tmp_path / "model").stat().st_size < len(pickle.dumps(theirs)) / 4
    assert pickle.dumps(hb.load(tmp_path / "model").model_.ensemble.trees[-1]) == pickle.dumps(
        ours.model_.ensemble.trees[-1]
    )


def test_a_newer_format_asks_for_an_upgrade(saved, monkeypatch):
    path, _, model = saved
    with monkeypatch.context() as patch:
        patch.setattr(parts, "FORMAT_VERSION", parts.FORMAT_VERSION + 1)
        model.save(path)
    with pytest.raises(ValueError, match="Upgrade"):
        hb.load(path)


def test_a_failed_save_leaves_the_earlier_file(saved, monkeypatch):
    path, X, _ = saved
    before = path.read_bytes()

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        hb.DecisionTreeRegressor().fit(X, X["count"]).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]

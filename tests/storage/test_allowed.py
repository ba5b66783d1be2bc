"""The code that a saved model may run."""

import json
import os

import pytest
import scipy

import irls
from tests.support import kept_document

pytestmark = pytest.mark.filterwarnings("ignore:(Separation|Aliased):irls.IrlsWarning")


@pytest.mark.parametrize(
    "term",
    [
        "x.map(lambda v: v * 2)",
        "x.apply(abs)",
        "I([v * 2 for v in x])",
        "scipy.special.expit(x)",
        "np.vectorize(abs)(x)",
    ],
)
def test_save_refuses_what_load_would(term, data, path):
    fit = irls.logit(f"y ~ {term}", data, env={"scipy": scipy})
    with pytest.raises(irls.IrlsError, match=r"may not run.*column of the data.*env="):
        fit.save(path)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize(
    "code",
    [
        "open('marker', 'w')",
        "__import__('os').mkdir('marker')",
        "eval('1')",
        "x.map(eval)",
        "Q('eval')('1')",
        "ｅval('1')",
        "[Q('') if 0 else x, open('marker', 'w')][0]",
        "x.__class__",
        "x.to_csv('marker')",
        "x.agg('to_csv', 0, 'marker')",
        "x.values.tofile('marker')",
        "'{0.real}'.format(x)",
        "f'{x}'",
        "np.save('marker', x)",
        "Q('np').save('marker', x)",
        "I(np).save('marker', x)",
        "np.lib.npyio",
        "pd.read_pickle('marker')",
        "pd.eval('1')",
        "os.replace('model.json', 'marker')",
        "I(os).replace('model.json', 'marker')",
        "Q('os').replace('model.json', 'marker')",
        "[os][0].replace('model.json', 'marker')",
        "(lambda: x)()",
        "[v for v in x]",
        "(eval := eval)('1')",
        "_function('eval')('1')",
        "getattr(x, 'to_csv')('marker')",
    ],
)
@pytest.mark.parametrize("place", ["response", "offset"])
def test_load_refuses_code_outside_the_list(code, place, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    saved = kept_document("poisson")
    factor = saved["formula"]["response"] if place == "response" else saved["formula"]["offsets"][0]
    factor.update(code=code, columns=["x"] * ("x" in code), needs=["os"])
    path.write_text(json.dumps(saved))
    with pytest.raises(irls.IrlsError, match="may not run"):
        irls.load(path, {"os": os})
    assert os.listdir() == ["model.json"]


def test_a_column_cannot_stand_in_for_a_builtin(path):
    saved = kept_document("poisson")
    saved["formula"]["offsets"][0].update(code="offset(eval('1'))", columns=["eval"])
    path.write_text(json.dumps(saved))
    with pytest.raises(irls.IrlsError, match="uses eval"):
        irls.load(path)

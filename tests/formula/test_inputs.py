"""Weights and offsets that are given as values, and not as a column's name."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import irls
from tests.support import MIXED_FORMULA, assert_close_fit, assert_same_fit, assert_same_labelled_fit


def test_options_align_by_index_or_position(holes):
    named = irls.logit(MIXED_FORMULA, holes, weights="pos", offset="z", cluster=["cl", "count"])
    given = irls.logit(
        MIXED_FORMULA,
        holes,
        weights=holes.pos.sort_values(),
        offset=holes.z.tolist(),
        cluster=[holes.cl.to_numpy(), holes["count"].astype(str)],
    )
    assert_same_labelled_fit(given, named)
    assert_allclose(given.predict(holes, offset=holes.z[::-1]), named.predict(holes))
    with pytest.raises(irls.IrlsError, match="pass offset="):
        given.predict(holes)


@pytest.mark.parametrize("kind", [pl.Series, pd.array, pd.Index])
def test_weights_in_other_containers(data, kind):
    fit = irls.logit("y ~ x", data, weights=kind(data["w"].to_numpy()), cov_type="nonrobust")
    assert_same_fit(fit, irls.logit("y ~ x", data, weights="w", cov_type="nonrobust"))


@pytest.mark.parametrize("pair", ["g^h", "g:h", "h ^ g"])
def test_an_option_may_name_a_combination(holes, pair):
    ready = holes.assign(pair=holes.g + holes.h)
    for fit in (
        lambda name: irls.glm("count ~ x | g^h", ready, "poisson", cluster=name),
        lambda name: irls.logit("y ~ x", ready, cluster=[name, "cl"]),
        lambda name: irls.logit("y ~ x", ready, strata=name),
        lambda name: irls.clogit("y ~ x", ready, group=name),
    ):
        assert_close_fit(fit(pair), fit("pair"))


def test_a_column_that_is_named_like_a_combination_is_itself(data):
    named = data.assign(**{"g:h": data.cl})
    assert_close_fit(*(irls.logit("y ~ x", named, cluster=name) for name in ("g:h", "cl")))


def test_arrow_string_views_name_groups(holes):
    text = holes.assign(unit=holes.g + holes.cl.astype(str))
    table = pa.Table.from_pandas(text, preserve_index=False)
    for name in ("g", "unit"):
        place = table.schema.get_field_index(name)
        table = table.set_column(place, name, table[name].cast(pa.string_view()))
    for fit in (
        lambda rows: irls.logit("y ~ x | g", rows, cluster="g^cl"),
        lambda rows: irls.logit("y ~ x", rows, cluster="unit", strata="g"),
        lambda rows: irls.clogit("y ~ x", rows, group="unit"),
        lambda rows: irls.glm("count ~ x + (1 | unit)", rows, "poisson"),
    ):
        assert_close_fit(fit(table), fit(text))

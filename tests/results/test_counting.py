"""The counts of a clinical table, and the crude column of weighted and pooled fits."""

import numpy as np
import pytest

import irls
from tests.support import prose, table_rows


@pytest.fixture
def sample(data):
    return data.assign(weight=100 * data.pos, smoke=(data.z > 0) * 1, layer=data.cl % 4)


def clinical(fit, **options):
    table = irls.table(fit, layout="clinical", **options)
    return table.parts[0].header[1], [row[1] for row in table_rows(table) if row[1]]


@pytest.mark.parametrize("design", [{}, {"strata": "layer", "cluster": "cl", "subpop": "adult"}])
def test_a_survey_counts_people_and_weights_percentages(sample, design):
    sample["adult"] = sample.x > -1 if design else True
    fit = irls.logit("y ~ g + smoke", sample, weights="weight", **design)
    expected = [
        f"{rows.y.sum()}/{len(rows)} ({np.average(rows.y, weights=rows.weight):.1%})"
        for name in ("g", "smoke")
        for _, rows in sample[sample.adult].groupby(name)
    ]
    assert clinical(fit) == ("Events/total (weighted %)", expected)
    imputed = [sample.assign(z=np.roll(sample.z, k)) for k in range(2)]
    fits = [irls.logit("y ~ g + smoke + z", each, weights="weight", **design) for each in imputed]
    assert clinical(irls.pool(fits), crude=True) == clinical(fit)


def test_without_events_the_percentage_is_the_levels_share(sample):
    fit = irls.glm("x ~ g", sample, "gaussian", weights="weight", strata="layer")
    shares = sample.groupby("g").weight.agg(["size", "sum"]).to_numpy()
    expected = [f"{n:.0f} ({weight / sample.weight.sum():.1%})" for n, weight in shares]
    assert clinical(fit) == ("Total (weighted %)", expected)


def test_counts_of_events_have_no_percentage(sample):
    fit = irls.glm("count ~ g", sample, "poisson", weights="weight", strata="layer")
    expected = [f"{rows['count'].sum()}/{len(rows)}" for _, rows in sample.groupby("g")]
    assert clinical(fit) == ("Events/total, unweighted", expected)


def test_other_weights_give_weighted_counts(sample):
    fit = irls.logit("y ~ g", sample, weights="w", cov_type="nonrobust")
    expected = [f"{rows.y @ rows.w}/{rows.w.sum()}" for _, rows in sample.groupby("g")]
    assert clinical(fit) == ("Events/total, weighted", expected)


def test_a_hurdles_totals_say_that_they_have_the_zeros(sample):
    heading, cells = clinical(irls.hurdle("count ~ g", sample))
    assert (heading, sum(map(int, cells))) == ("Total with zeros", len(sample))


def test_a_weighted_crude_column_says_so(sample):
    table = irls.table(irls.logit("y ~ g + x", sample, weights="weight"), crude=True)
    assert table.parts[0].header[1] == "Weighted crude" and "the same weights" in prose(table)


def test_pooled_crude_estimates_follow_rubins_rules(sample):
    copies = [sample.assign(x=sample.x + np.roll(sample.z, k) / 2) for k in range(4)]
    alone = [irls.logit("y ~ x", copy) for copy in copies]
    slopes, errors = np.array([(fit.params.x, fit.bse.x) for fit in alone]).T
    error = np.sqrt(np.mean(errors**2) + (1 + 1 / 4) * slopes.var(ddof=1))
    pooled = irls.pool(irls.logit("y ~ x + g", copy) for copy in copies)
    table = irls.table(pooled, crude=True, keep="x", digits=6, stars=False)
    assert [row[1] for row in table_rows(table)] == [f"{slopes.mean():.6f}", f"({error:.6f})"]

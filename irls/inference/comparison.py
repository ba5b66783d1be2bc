"""The likelihood-ratio test between two fits, and the checks that make it valid."""

import math

import numpy as np

from irls.arrays import RowIndex
from irls.errors import IrlsError, listing, warn
from irls.fitting.fit import Fit
from irls.formula.spec import Spec
from irls.inference.distributions import Test, likelihood_test, on_the_boundary
from irls.inference.fingerprint import OFFSET, differ, row_bits
from irls.inference.fitted import FittedModel
from irls.inference.smooths import compare_smooths


def check_comparable(smaller: FittedModel, larger: FittedModel, differing: list[str]) -> None:
    """Refuse two fits whose likelihoods cannot be compared."""
    for fitted in (smaller, larger):
        fitted.require_likelihood("lr_test", "wald_test() or anova() on the larger fit")
    for fitted in (smaller, larger):
        fitted.penalty.require_comparable(fitted.family)
    own, other = smaller.family_and_link, larger.family_and_link
    if own != other:
        raise IrlsError(f"The fits are {own} and {other}. Use one family and link.")
    outcomes = [[*map(str, f.spec.response.outcomes)] for f in (smaller, larger)]
    if smaller.parameters.thresholds and outcomes[0] != outcomes[1]:
        raise IrlsError("The fits order their outcomes differently. Give them the same order=.")
    if not _nonparallel(smaller) <= _nonparallel(larger):
        raise IrlsError(
            "The first fit has nonparallel slopes that the second lacks. Pass the smaller first, "
            "and write the terms that they share alike. Compare models that are not nested by "
            "their aic."
        )
    # Only variances may be added: at zero, the groups' likelihood is that of the rows.
    first, second = ((f.block.kind, f.spec.inputs.group) for f in (smaller, larger))
    if larger.block.random and (smaller.block.random or first == ("terms", ())):
        _require_nested_covariances(smaller, larger)
    elif first != second and (first[1] or second[1] or smaller.block.random or larger.block.random):
        raise IrlsError(
            "The fits treat groups differently, so their likelihoods cannot be compared. Give them "
            "the same groups, or test random terms with the fit that lacks them first."
        )
    smaller.block.require_comparable(larger.block)
    if differing:
        counts = f"{smaller.statistics.nobs:,}", f"{larger.statistics.nobs:,}"
        how = " and ".join(counts)
        if counts[0] == counts[1]:
            how = f"they differ in {listing(differing, 4, str)}"
        fix = "Drop the rows with a missing value in either model's columns"
        left, right = (
            (c.perfect, c.singletons, c.separated) for c in (smaller.row_counts, larger.row_counts)
        )
        if left != right and smaller.row_counts.missing == larger.row_counts.missing:
            fix = (
                f"They remove {sum(left):,} and {sum(right):,} rows that their effects predict "
                "perfectly or fit exactly. Drop the rows that either removes"
            )
        raise IrlsError(f"The fits use different rows ({how}). {fix}, and fit both on the rest.")
    has_smooths = smaller.penalty.curves or larger.penalty.curves
    if larger.n_estimated <= smaller.n_estimated and not has_smooths:
        raise IrlsError(
            f"The second fit must have more parameters than the first, but has "
            f"{larger.n_estimated} against {smaller.n_estimated}. Pass the "
            "smaller first; compare models that are not nested by their aic."
        )


def _nonparallel(fitted: FittedModel) -> set[str]:
    columns = np.flatnonzero(fitted.parameters.nonparallel)
    return {fitted.spec.column_names[j] for j in columns}


def _covariances(fitted: FittedModel) -> set[tuple[frozenset[str], frozenset[str]]]:
    """The grouping and the effects of each variance and covariance that a fit estimates."""
    if (random := fitted.block.random) is None:
        return set()
    groupings = random.structure.groupings
    return {
        (frozenset(groupings[j].columns), frozenset(groupings[j].names[k] for k in (a, b)))
        for _, j, a, b in random.structure.components
    }


def _require_nested_covariances(smaller: FittedModel, larger: FittedModel) -> None:
    if not _covariances(smaller) <= _covariances(larger):
        raise IrlsError(
            "The fits treat groups differently: the first has random effects that the second "
            "lacks. Pass the smaller first, and write the terms that they share alike. Compare "
            "models that are not nested by their aic."
        )
    if smaller.family.name == "gamma" and not smaller.block.random:
        raise IrlsError(
            "An ordinary gamma fit does not maximise its likelihood in the dispersion, as a mixed "
            "one does. Use group_test() on the mixed fit."
        )


def check_nested(
    smaller: FittedModel,
    larger: FittedModel,
    fits: tuple[Fit | None, Fit | None],
    fingerprints: tuple[dict[str, int], dict[str, int]],
) -> None:
    """Refuse a smaller model that the larger cannot reproduce, and warn where that is unknown."""
    has_columns = {*smaller.spec.column_names} <= {*larger.spec.column_names}
    if larger.spec.parts:
        names = [{*f.parameters.names[f.parameters.reported]} for f in (smaller, larger)]
        has_columns, fits = names[0] <= names[1], (None, None)
        pairs = zip(smaller.by_part, larger.by_part, strict=False)
        if any({*own.spec.variables} - {*other.spec.variables} for own, other in pairs):
            raise _not_nested()
    # The same code gives other columns if a variable of the caller's had another value.
    shared = smaller.spec.factors.keys() & larger.spec.factors.keys()
    values = [[repr(f.spec.factors[code].variables) for code in shared] for f in (smaller, larger)]
    has_columns = has_columns and values[0] == values[1]
    if smaller.block.has_effects or larger.block.has_effects:
        has_columns = _has_columns_or_effects(smaller, larger, values[0] == values[1])
        fits = (None, None) if has_columns else fits
    small, large = (fit if fit and fit.rows.partitions.in_memory else None for fit in fits)
    if small and large and has_columns and _has_its_loss(small, large):
        return
    if small and large and not larger.spec.inputs.group_columns and _spans(small, large):
        return
    if not _offsets_nest(smaller.spec, larger.spec, fingerprints):
        raise IrlsError(
            "The fits have different offsets, so the larger need not contain the smaller. Give "
            "them the same offset, or make the smaller's a term of the larger."
        )
    if not has_columns:
        warn(
            "lr_test is valid only if the larger model contains the smaller. Their columns differ, "
            "and only a model of one part can be checked, with both fits' rows in memory and in "
            "the same order. Make sure of it."
        )


def _has_columns_or_effects(smaller: FittedModel, larger: FittedModel, same_values: bool) -> bool:
    """Whether each of the smaller's columns and absorbed factors is plainly in the larger."""
    absorbed = [{*columns} for columns in larger.spec.inputs.absorbed]
    columns = {*smaller.spec.column_names} - {"Intercept"} <= {*larger.spec.column_names}
    effects = all(any({*own} <= each for each in absorbed) for own in smaller.spec.inputs.absorbed)
    return same_values and columns and effects


def _offsets_nest(
    smaller: Spec, larger: Spec, fingerprints: tuple[dict[str, int], dict[str, int]]
) -> bool:
    """Whether the offsets are equal, or differ only by what the larger model has as terms."""
    first, second = (
        {*(f.code.removeprefix("offset(")[:-1] for f in spec.offsets), *spec.inputs.offset_columns}
        for spec in (smaller, larger)
    )
    if first != second and first ^ second <= {term.name for term in larger.terms}:
        return True
    if all(OFFSET in fingerprint for fingerprint in fingerprints):
        return not differ(OFFSET, *fingerprints)
    return first == second  # a file of version 1 has no hash of its offset


def _spans(smaller: Fit, larger: Fit) -> bool:
    """True if the larger's columns give the smaller's η; False if the rows cannot be matched."""
    small, large = (fit.rows.in_one_batch("lr_test") for fit in (smaller, larger))
    order: RowIndex = slice(None)
    labels, wanted = small.table.index, large.table.index
    if labels.is_unique:
        found = labels.get_indexer(wanted)
        if found.min() >= 0 and (large.n_outcomes or np.array_equal(small.y[found], large.y)):
            order = found
    for name in small.table.columns.keys() & large.table.columns.keys():
        own, other = row_bits(small.table.columns[name]), row_bits(large.table.columns[name])
        if not np.array_equal(own[order], other):
            return False
    # Several equations are checked as one arbitrary mixture of them.
    beta = smaller.parameters.by_column(smaller.basis.expand(smaller.gamma))
    mixture = np.random.default_rng(0).dirichlet(np.ones(beta[0].size))
    eta = small.design.dot(beta.reshape(len(beta), -1) @ mixture) + small.row_offsets
    eta = (eta if small.effects is None else eta + small.effects)[order] - large.row_offsets
    if not larger.spans(eta):
        raise _not_nested()
    return True


def _has_its_loss(smaller: Fit, larger: Fit) -> bool:
    """Whether the larger, with the smaller's coefficients by name, has the smaller's loss."""
    if smaller.parameters.cuts or larger.parameters.cuts:  # such a likelihood is of one spec
        return False
    beta = dict(zip(smaller.parameters.names, smaller.basis.expand(smaller.gamma), strict=True))
    placed = np.array([beta.get(name, 0.0) for name in larger.parameters.names])
    return smaller.has_loss_on(larger, placed)


def _not_nested() -> IrlsError:
    return IrlsError(
        "The models are not nested: the larger's terms, effects and offset cannot reproduce the "
        "smaller's, so their likelihood ratio has no χ² distribution. Compare them by their "
        "aic."
    )


def compare(smaller: FittedModel, larger: FittedModel, fit: Fit | None) -> Test:
    """Test twice the gain in log-likelihood over the larger's dispersion. `fit` is the smaller."""
    if smaller.penalty.curves or larger.penalty.curves:
        return compare_smooths(smaller, larger)
    small, large = smaller.statistics, larger.statistics
    if larger.block.n_levels and math.isfinite(larger.nuisance.get("theta_se", math.nan)):
        # An adjusted θ does not maximise the likelihood, so the two fits must share one.
        if fit is None:
            raise IrlsError(
                "With fixed effects, lr_test refits the smaller model at the larger's θ, which "
                "needs its rows. Fit it again, or use wald_test() on the larger."
            )
        model = fit.model.with_family(larger.family.with_nuisance_fixed())
        small = fit.refit(fit.spec, model, lambda batch: batch).statistics
    if "dispersion" in larger.family.nuisance and not large.is_marginal:  # that of a gamma part
        if fit is None:
            raise IrlsError(
                "lr_test refits the smaller gamma hurdle. Fit it again, or use wald_test()."
            )
        small = fit.refit(
            fit.spec, fit.model.with_family(larger.family), lambda batch: batch
        ).statistics
    gain = small.loss - large.loss + large.constant - small.constant  # the constants differ with θ
    if large.is_marginal:
        gain = larger.log_likelihood(large.loss) - smaller.log_likelihood(small.loss)
    rounding = 1e-9 * (1 + abs(large.loss)) + 0.02 * large.is_marginal  # quadrature's error
    if gain < -rounding or math.isnan(gain):
        raise _not_nested()
    count = round(larger.n_estimated - smaller.n_estimated)
    if any(len(effects) == 1 for _, effects in _covariances(larger) - _covariances(smaller)):
        return on_the_boundary(gain, count)
    names = larger.parameters.names[larger.parameters.reported]
    added = np.flatnonzero(~np.isin(names, smaller.parameters.names))
    if large.is_marginal and not len(added):  # correlations alone
        return Test.of("Likelihood ratio", 2 * gain, count, math.inf)
    return likelihood_test(larger, larger.chi_squared(gain), count, added)

"""How a saved model was fitted: the `family`, `penalty` and `errors` parts of its file."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from irls.distributions import CATEGORICAL, TWO_PART, find_categorical, find_glm, find_two_part
from irls.distributions.distribution import Distribution
from irls.distributions.glm import Glm
from irls.distributions.nonparallel import Nonparallel
from irls.families import FAMILIES
from irls.fitting.mixed.degrees import Satterthwaite
from irls.formula.inputs import GROUP, Inputs
from irls.inference.covariance import Covariance, ModelBased
from irls.inference.fitted import FittedModel
from irls.inference.kept_degrees import without_rows
from irls.inference.sandwich import LEVERAGE_POWERS, Clustered, Robust
from irls.inference.survey import DesignBased
from irls.options import COV_TYPES, INFORMATIONS
from irls.penalties.elastic_net import RULES, ElasticNet, Path
from irls.penalties.firth import Firth
from irls.penalties.penalty import Curve, Penalty
from irls.penalties.ridge import Ridge
from irls.penalties.smoothing import Smoothing
from irls.sandwich.degrees import Bound, ByCoefficient
from irls.storage.codecs import (
    BOOLEAN,
    NULL,
    POSITIVE,
    TEXT,
    Codec,
    Computed,
    Context,
    Entry,
    Size,
    array,
    choice,
    integer,
    itself,
    list_of,
    number,
    number_or_nan,
    positions,
    record,
    variants,
)
from irls.storage.fields import Field

_MOST_STEPS = 101


def _glm(c: Context) -> Distribution:
    glm = find_glm(c.name, c.link, c.power)
    if not glm.family.nuisance:
        c.field["theta"].require(c.theta is None, f"null for the {c.name} family")
        return glm
    c.field["theta"].require(c.theta is not None and c.theta > 0, "positive")
    if c.theta_fixed:
        glm = find_glm(c.name, c.link, theta=c.theta)
    return replace(glm, family=glm.family.with_nuisance(theta=c.theta, theta_se=c.theta_se))


def _has_theta(family: Context) -> bool:
    return family.theta is not None


_GLM = record(
    _glm,
    name=("family.name", choice(FAMILIES)),
    link=("family.link.name", choice(lambda c: [link.name for link in FAMILIES[c.name].links])),
    power=(lambda d: d.family.fixed.get("power"), number().optional()),
    theta=(lambda d: d.family.nuisance.get("theta"), number(finite=False).optional()),
    theta_se=(
        lambda d: d.family.nuisance.get("theta_se"),
        number(0, finite=False).when(_has_theta),
    ),
    theta_fixed=(
        lambda d: "theta" in d.family.fixed if "theta" in d.family.nuisance else None,
        BOOLEAN.when(_has_theta),
    ),
    nonparallel=NULL,
)


def _categorical(c: Context) -> Distribution:
    if not c.nonparallel:
        return find_categorical(c.name, c.link)
    c.field["nonparallel"].require(c.name == "ordinal", f"null for the {c.name} model")
    return Nonparallel(find_categorical(c.name, c.link).family, **c.nonparallel)


_NONPARALLEL = record(
    dict,
    terms=("names", list_of(TEXT, into=tuple).where(lambda names, _: names, "one name or more")),
    crossed_rows=("n_crossed", integer(least=0)),
)
_CATEGORICAL = record(
    _categorical,
    name=("family.name", choice(lambda c: [c.model])),
    link=("family.link.name", TEXT),
    **dict.fromkeys(["power", "theta", "theta_se", "theta_fixed"], NULL),
    nonparallel=(lambda d: d if isinstance(d, Nonparallel) else None, _NONPARALLEL.optional()),
)


def _two_part(c: Context) -> Distribution:
    distribution = find_two_part(c.model, c.name)
    names = "is_joint", "theta", "theta_se", "dispersion", "has_zeros", "gain"
    family = replace(distribution.family, **{name: getattr(c, name) for name in names})
    return replace(distribution, family=family)


_TWO_PART = record(
    _two_part,
    name=("family.base", choice(lambda c: TWO_PART[c.model].bases)),
    is_joint=("family.is_joint", BOOLEAN),
    theta=("family.theta", number(0, finite=False)),
    theta_se=("family.theta_se", number_or_nan(least=0)),
    dispersion=("family.dispersion", POSITIVE),
    has_zeros=("family.has_zeros", BOOLEAN),
    gain=("family.gain", number()),
)
DISTRIBUTIONS: dict[str, tuple[type[Distribution], Codec]] = {
    "glm": (Glm, _GLM),
    **{kind: (distribution, _CATEGORICAL) for kind, (distribution, _) in CATEGORICAL.items()},
    **{kind: (distribution, _TWO_PART) for kind, distribution in TWO_PART.items()},
}
FAMILY = variants(DISTRIBUTIONS, lambda _, c: c.model if c.model in DISTRIBUTIONS else "glm")


def _elastic_net(c: Context) -> ElasticNet:
    rule, deviances, n_folds = None, None, 0
    if validation := c.cross_validation:
        rule, n_folds = validation.rule, validation.folds
        deviances = np.array([validation.deviances, validation.standard_errors])
    path = Path(**c.path, deviances=deviances, n_folds=n_folds)
    return ElasticNet(c.strength, rule, c.l1_ratio, c.standardize, path)


_STRENGTHS = array(None).where(
    lambda values, c: len(values) <= _MOST_STEPS and c.strength in values and values.min() > 0,
    f"at most {_MOST_STEPS} positive numbers, with the strength among them",
)
_PATH = record(
    dict,
    strengths=("penalties", _STRENGTHS),
    columns=positions("n_columns"),
    column_sds=("sds", array("columns")),
    coefficients=array("strengths", "columns", binary=True),
)
_ALONG_PATH = array(lambda c: len(c.path["penalties"]), finite=False)
_VALIDATION = record(
    itself,
    rule=choice(RULES),
    folds=("path.n_folds", integer(least=2)),
    deviances=(lambda net: net.path.deviances[0], _ALONG_PATH),
    standard_errors=(lambda net: net.path.deviances[1], _ALONG_PATH),
)
_ELASTIC_NET = record(
    _elastic_net,
    strength=POSITIVE,
    l1_ratio=number(least=0).converted(float),
    standardize=BOOLEAN,
    path=_PATH,
    cross_validation=(
        lambda net: None if net.path.deviances is None else net,
        _VALIDATION.optional(),
    ),
)
_CURVE = record(
    Curve,
    name=TEXT,
    columns=positions("n_columns").where(lambda v, _: len(v), "one column or more"),
    strength=POSITIVE,
    edf=number(),
    tested=array("columns", None),
    nonlinearity=number(0),
)
_PENALTIES = {
    "smoothing": (Smoothing, record(Smoothing, curves=list_of(_CURVE, into=tuple))),
    "firth": (Firth, record(Firth)),
    "ridge": (Ridge, record(Ridge, strength=POSITIVE.converted(after_read=float))),
    "elastic_net": (ElasticNet, _ELASTIC_NET),
}
PENALTY = (
    variants(_PENALTIES)
    .optional(absent=Penalty())
    .converted(lambda penalty: None if type(penalty) is Penalty else penalty)
)


_SHARES = array("axes").where(lambda v, _: len(v) and ((v > 0) & (v <= 1)).all(), "up to 1")
_BOUND = record(
    lambda c: Bound(c.axes.T, c.shares),
    axes=(lambda bound: bound.axes.T, array(None, "n_coordinates", binary=True)),
    shares=_SHARES,
)
_JOINT_TEST = record(
    lambda c: ((c.restrictions, tuple(c.coordinates.tolist())), c.df),
    restrictions=(lambda item: item[0][0], integer(least=1)),
    coordinates=(lambda item: item[0][1], positions("n_coordinates")),
    df=(lambda item: item[1], number(least=1)),
)
_BY_COEFFICIENT = record(
    lambda c: ByCoefficient(columns=c.estimate.basis.columns, **c.attributes()),
    coefficients=array("n_columns", finite=False).where(
        lambda v, _: not (v < 1).any(), "at least 1"
    ),
    bounds=("lower", list_of(_BOUND, into=tuple)),
    tests=list_of(_JOINT_TEST).converted(dict.items, dict),
)
_SQUARE = array("n_fixed", "n_fixed", binary=True)
_SATTERTHWAITE = record(
    lambda c: Satterthwaite(c.estimate.basis, **c.attributes()),
    n_fixed=Computed(
        lambda c: c.n_coordinates - c.n_columns + len(c.distribution.parameters(c.formula))
    ),
    covariance=_SQUARE,
    slopes=list_of(_SQUARE, most=lambda c: c.n_coordinates - c.n_fixed)
    .where(lambda slopes, _: slopes, "one matrix or more")
    .converted(after_read=np.array),
    bias=_SQUARE,
    linear=("is_linear", BOOLEAN),
    rows=("n_rows", integer(least=1)),
    most=number(least=1, finite=False),
)
_DEGREES = {
    "satterthwaite": (Satterthwaite, _SATTERTHWAITE),
    "by_coefficient": (ByCoefficient, _BY_COEFFICIENT),
}


def with_saved_degrees(fitted: FittedModel) -> Covariance:
    """The fit's errors, with degrees of freedom that do not need the rows."""
    errors = fitted.covariance
    if errors.degrees is None or any(type(errors.degrees) is cls for cls, _ in _DEGREES.values()):
        return errors
    return replace(errors, degrees=without_rows(fitted))


def _finite_df(errors: Covariance) -> float | None:
    df = errors.df(math.inf)
    return df if df < math.inf else None


def _errors(build: Any, n_ways: Size, **own: Entry) -> Codec:
    """The fields that all kinds of errors have, with their `own` in place of the defaults."""
    common: dict[str, Entry] = {
        "cov_type": choice(COV_TYPES),
        "information": choice(INFORMATIONS),
        "sampling_weights": BOOLEAN,
        "clusters": (lambda e: e.n_clusters, list_of(integer(least=2), n_ways, into=tuple)),
        "df": (_finite_df, number(least=1e-6).optional(math.inf)),
        "hotelling": ("is_hotelling", BOOLEAN),
        "own_df": ("degrees", variants(_DEGREES).optional()),
        "design": NULL,
        "overdispersion": number_or_nan(least=1),
    }
    return record(build, **common | own)


def _cluster_columns(inputs: Inputs, cov_type: str) -> Any:
    return inputs.cluster or ((GROUP,) if inputs.group and cov_type in LEVERAGE_POWERS else ())


_MODEL_BASED = _errors(ModelBased, 0)
_ROBUST = _errors(
    lambda c: Robust(**c.attributes(), counts=c.clusters, test_df=c.df),
    lambda c: 1 if c.formula.inputs.group else 0,
)
_CLUSTERED = _errors(
    lambda c: Clustered(**c.attributes(), columns=c.ways, counts=c.clusters, test_df=c.df),
    "ways",
    ways=Computed(lambda c: _cluster_columns(c.formula.inputs, c.cov_type)),
)
_DESIGN = record(
    dict,
    units=("n_units", integer(least=lambda c: c.strata + 1)),
    strata=("n_strata", integer(least=1)),
    lonely=("n_lonely", integer(0, "strata")),
)
_DESIGN_BASED = _errors(
    lambda c: DesignBased(**c.attributes(), **c.design, inputs=c.formula.inputs),
    None,
    df=("test_df", integer(least=1)),
    design=(itself, _DESIGN),
)


def _implied_kind(field: Field, c: Context) -> str:
    """The kind of errors, which the file does not name."""
    inputs, cov_type = c.formula.inputs, field["cov_type"].text()
    if inputs.is_survey:
        return "design_based"
    if _cluster_columns(inputs, cov_type):
        return "clustered"
    return "model_based" if cov_type == "nonrobust" else "robust"


ERRORS = variants(
    {
        "model_based": (ModelBased, _MODEL_BASED),
        "robust": (Robust, _ROBUST),
        "clustered": (Clustered, _CLUSTERED),
        "design_based": (DesignBased, _DESIGN_BASED),
    },
    _implied_kind,
)

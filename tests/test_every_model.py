"""Every model against every keyword and every public name of a result, as two tables.

The columns are the `MODELS`: lo logit, pr probit, qb quasibinomial, po Poisson, qp quasi-Poisson,
nb negative binomial, tp truncated Poisson, ga gaussian, gm gamma, tw Tweedie, fi Firth, ri ridge,
mu multinomial, or ordinal, cl conditional logit and MI a pooled logit. F is for fixed effects, R
for random terms and N for an elastic net, each with l logit, p Poisson, n negative binomial,
o ordinal, g gaussian or m multinomial. Rg has a random slope, and Rc is a logit with crossed
intercepts. Hu is a Poisson hurdle, Zi a zero-inflated negative binomial, and GE a logit with
an exchangeable working correlation.

A cell is + where the row's check in `tests/every_model/` passes, and n where the model has no such
figure and gives NaN. Any other mark is a refusal, whose words are in `every_model/messages.py`:

    .  it belongs to another kind of model    c  a conditional logit estimates no risks
    p  the fit is penalised                   h  the rows have no single leverage
    s  no errors are valid after selection    d  Dask does not give all the rows at once
    m  the result is pooled                   r  the link gives no ratios
    g  the groups have effects of their own   o  there are several outcomes
    v  only a mean and a variance are fitted  2  the model has two parts
    w  it does not go with a working correlation
"""

import inspect
import re
import warnings

import numpy as np
import pytest

import irls
from irls.results.mixed import MixedTwoPartResult
from tests.every_model import messages, methods, options
from tests.every_model.cases import MODELS, Case, simulate
from tests.every_model.compare import assert_agree
from tests.support import refuses

KEYWORDS = """
                        lo pr qb po qp nb tp ga gm tw fi ri mu or Fl Fp Fg cl Rl Rp Rn Ro Rg Rc Nl Np Nm MI Hu Zi GE
family                   .  .  +  +  +  +  +  +  +  +  .  .  .  .  .  +  +  .  .  +  +  .  +  .  +  +  +  .  +  +  .
link                     .  .  +  +  +  +  +  +  +  +  .  .  .  +  .  +  +  .  .  +  +  +  +  .  +  +  +  .  .  .  .
power                    .  .  .  .  .  .  .  .  .  +  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .
theta                    .  .  .  .  .  +  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  .  .  .  .  .  .  .  .  .  .
event                    +  +  +  +  .  .  .  .  .  .  +  +  .  .  +  +  .  +  +  +  .  .  .  +  +  +  .  +  .  .  +
order                    .  .  .  .  .  .  .  .  .  .  .  .  .  +  .  .  .  .  .  .  .  +  .  .  .  .  .  .  .  .  .
nonparallel              .  .  .  .  .  .  .  .  .  .  .  .  .  +  .  .  .  .  .  .  .  +  .  .  .  .  .  .  .  .  .
zeros                    .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  .
group                    .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  .  .  .  .  .  .  +  +  +  .  .  .  .
quadrature               .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  +  +  .  .  .  .  .  .  .  .
reml                     .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  .  .  .  .  .  .  .  .
reference                +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
offset                   +  +  +  +  +  +  +  +  +  +  +  +  o  +  +  +  +  +  +  +  +  +  +  +  +  +  o  +  +  +  +
freq_weights             +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  w
weights                  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  w
weights sampling         +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  g  g  g  g  +  g  +  +  +  +  +  +  w
trials                   +  +  +  .  .  .  .  .  .  .  +  +  .  .  +  .  .  .  +  .  .  .  .  +  +  .  .  +  .  .  +
missing                  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
cluster                  +  +  +  +  +  +  +  +  +  +  p  p  +  +  +  +  +  +  +  +  +  +  +  g  s  s  s  +  +  +  +
cluster HC3              +  +  +  +  +  +  +  +  +  +  p  p  +  +  +  +  +  +  +  +  +  +  +  g  s  s  s  +  +  +  +
strata                   +  +  +  +  +  +  +  +  +  +  p  p  +  +  +  +  +  +  +  +  +  +  +  g  s  s  s  +  +  +  w
subpop                   +  +  +  +  +  +  +  +  +  +  p  p  +  +  +  +  +  +  +  +  +  +  +  g  s  s  s  +  +  +  w
lonely                   +  +  +  +  +  +  +  +  +  +  p  p  +  +  +  +  +  +  +  +  +  +  +  g  s  s  s  +  +  +  w
correlation              +  +  +  +  +  w  +  +  +  +  w  w  .  .  w  w  w  .  w  w  w  .  w  w  .  .  .  +  .  .  +
time                     +  +  +  +  +  w  +  +  +  +  w  w  .  .  w  w  w  .  w  w  w  .  w  w  .  .  .  +  .  .  +
information              +  +  +  +  +  +  +  +  +  +  +  +  .  .  +  +  +  .  +  +  +  .  +  +  s  s  s  +  .  .  w

                        lo pr qb po qp nb tp ga gm tw fi ri mu or Fl Fp Fg cl Rl Rp Rn Ro Rg Rc Nl Np Nm MI Hu Zi GE
firth                    +  .  .  .  .  .  .  .  .  .  +  p  .  .  g  g  g  .  p  p  p  .  p  p  .  .  .  +  .  .  w
ridge                    +  +  +  +  +  +  +  +  +  +  p  +  +  +  g  g  g  +  p  p  p  p  p  p  .  .  .  p  .  .  w
penalty                  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  .  .  .  .
unpenalized              .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  .  .  .  .
l1_ratio                 .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  .  .  .  .
standardize              .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  .  .  .  .
folds                    .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  .  .  .  .
seed                     .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  .  .  .  .
start                    +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  .  .  .  +  +  +  +
max_iter                 +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  .  .  .  +  +  +  +
tol                      +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  .  .  .  +  +  +  +
progress                 +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
env                      +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
cov_type nonrobust       +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  s  s  s  +  +  +  +
cov_type HC0             +  +  +  +  +  +  +  +  +  +  p  p  +  +  +  +  +  +  +  +  +  +  +  g  s  s  s  +  +  +  +
cov_type HC1             +  +  +  +  +  +  +  +  +  +  p  p  +  +  +  +  +  +  +  +  +  +  +  g  s  s  s  +  +  +  +
cov_type HC2             +  +  +  +  +  +  +  +  +  +  p  p  h  h  h  h  h  +  +  +  +  +  +  g  s  s  s  +  h  h  +
cov_type HC3             +  +  +  +  +  +  +  +  +  +  p  p  h  h  h  h  h  +  +  +  +  +  +  g  s  s  s  +  h  h  +
data Polars              +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
data Dask                +  +  +  +  +  +  +  +  +  +  +  +  +  +  d  d  d  +  +  +  +  +  +  d  d  d  d  +  +  +  +
"""  # noqa: E501

NAMES = """
                        lo pr qb po qp nb tp ga gm tw fi ri mu or Fl Fp Fg cl Rl Rp Rn Ro Rg Rc Nl Np Nm MI Hu Zi GE
params                   +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
bse                      +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  n  n  n  +  +  +  +
tvalues                  +  +  +  +  +  +  +  +  +  +  +  n  +  +  +  +  +  +  +  +  +  +  +  +  n  n  n  +  +  +  +
pvalues                  +  +  +  +  +  +  +  +  +  +  +  n  +  +  +  +  +  +  +  +  +  +  +  +  n  n  n  +  +  +  +
cov_params               +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  s  s  s  +  +  +  +
conf_int                 +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  s  s  s  +  +  +  +
conf_int profile         +  +  +  +  +  +  +  +  +  +  +  p  +  +  +  +  +  +  +  +  +  +  +  +  s  s  s  m  +  +  w
tidy                     +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
aliased                  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
separated                +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  m  +  +  w
formula                  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
nobs                     +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
converged                +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
n_iter                   +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
llf                      +  +  n  +  n  +  +  +  +  n  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  n  +  +  n
llnull                   +  +  n  +  n  +  +  +  +  n  +  +  +  +  +  +  +  +  n  n  n  n  n  n  +  +  +  n  +  +  n
null_deviance            +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  n  n  n  n  n  n  +  +  +  n  +  +  n
aic                      +  +  n  +  n  +  +  +  +  n  +  n  +  +  +  +  +  +  +  +  +  +  +  +  n  n  n  n  +  +  n
bic                      +  +  n  +  n  +  +  +  +  n  +  n  +  +  +  +  +  +  +  +  +  +  +  +  n  n  n  n  +  +  n
prsquared                +  +  n  +  n  +  +  n  n  n  +  +  +  +  +  +  n  +  n  n  n  n  n  n  +  +  +  n  +  +  n
event                    +  +  +  +  +  +  +  +  +  +  +  +  .  .  +  +  +  +  +  +  +  .  +  +  +  +  .  m  .  .  +
outcomes                 .  .  .  .  .  .  .  .  .  .  .  .  +  +  .  .  .  .  .  .  .  +  .  .  .  .  +  .  .  .  .
baseline                 .  .  .  .  .  .  .  .  .  .  .  .  +  .  .  .  .  .  .  .  .  .  .  .  .  .  +  .  .  .  .
n_groups                 .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  +  +  +  +  .  .  .  .  .  .  .
rsquared                 n  n  n  n  n  n  n  +  n  n  n  n  .  .  n  n  +  .  n  n  n  .  n  n  n  n  .  m  .  .  n

                        lo pr qb po qp nb tp ga gm tw fi ri mu or Fl Fp Fg cl Rl Rp Rn Ro Rg Rc Nl Np Nm MI Hu Zi GE
rsquared_within          n  n  n  n  n  n  n  n  n  n  n  n  .  .  n  n  +  .  n  n  n  .  n  n  n  n  .  m  .  .  n
family                   +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
link                     +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
df_model                 +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
df_resid                 +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
deviance                 +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  n  +  +  n
scale                    +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
llr                      +  +  +  +  +  +  +  +  +  +  +  n  +  +  +  +  +  +  +  +  +  +  +  +  n  n  n  +  +  +  +
llr_pvalue               +  +  +  +  +  +  +  +  +  +  +  n  +  +  +  +  +  +  +  +  +  +  +  +  n  n  n  +  +  +  +
cost_trace               +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  n  +  +  n
param_trace              +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  n  +  +  +
glance                   +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
theta                    .  .  .  .  .  +  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  .  .  .  .  .  .  m  .  +  .
theta_se                 .  .  .  .  .  +  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  .  .  .  .  .  .  m  .  +  .
edf                      .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .
working_correlation      .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  m  .  .  +
qic                      .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  m  .  .  +
design_matrix            +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
predict                  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
fittedvalues             +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  m  +  +  +
linear_predictor         +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  m  +  +  +
predict_interval         +  +  +  +  +  +  +  +  +  +  +  +  +  +  g  g  g  +  +  +  +  +  +  +  s  s  s  m  +  +  +
resid_response           +  +  +  +  +  +  +  +  +  +  +  +  o  o  +  +  +  c  +  +  +  o  +  +  +  +  o  m  +  +  +
resid_pearson            +  +  +  +  +  +  +  +  +  +  +  +  o  o  +  +  +  c  +  +  +  o  +  +  +  +  o  m  2  2  +
resid_deviance           +  +  +  +  +  +  +  +  +  +  +  +  o  o  +  +  +  c  +  +  +  o  +  +  +  +  o  m  2  2  +
simulate                 +  +  v  +  v  +  +  +  +  v  +  +  +  +  +  +  +  c  +  +  +  +  +  +  +  +  +  m  +  +  w
predict_distribution     .  .  v  +  v  +  +  .  .  v  .  .  .  .  .  +  .  c  .  +  +  .  .  .  .  +  .  m  +  +  w
quantile_residuals       +  +  v  +  v  +  +  +  +  v  +  +  o  +  +  +  +  c  +  +  +  +  +  +  +  +  o  m  +  +  w
influence                +  +  +  +  +  +  +  +  +  +  p  p  o  o  g  g  g  c  g  g  g  o  g  g  p  p  o  m  2  2  w
dfbetas                  +  +  +  +  +  +  +  +  +  +  p  p  o  o  g  g  g  c  g  g  g  o  g  g  p  p  o  m  2  2  w
vif                      +  +  +  +  +  +  +  +  +  +  +  +  .  .  +  +  +  .  +  +  +  .  +  +  s  s  .  m  .  .  +

                        lo pr qb po qp nb tp ga gm tw fi ri mu or Fl Fp Fg cl Rl Rp Rn Ro Rg Rc Nl Np Nm MI Hu Zi GE
wald_test                +  +  +  +  +  +  +  +  +  +  +  p  +  +  +  +  +  +  +  +  +  +  +  +  s  s  s  +  +  +  +
anova                    +  +  +  +  +  +  +  +  +  +  +  p  +  +  +  +  +  +  +  +  +  +  +  +  s  s  s  +  +  +  +
estimate                 +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
odds_ratios              +  r  +  +  +  +  +  r  +  +  +  +  +  +  +  +  r  +  +  +  +  +  r  +  +  +  +  +  +  +  +
margins                  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  c  +  +  +  +  +  +  +  +  +  +  +  +  +
marginal_effects         +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  c  +  +  +  +  +  +  +  +  +  +  +  +  +
score                    +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  c  +  +  +  +  +  +  +  +  +  m  +  +  +
validate                 +  +  +  +  +  +  +  +  +  +  +  +  +  +  g  g  g  c  g  g  g  g  g  g  +  +  +  m  2  2  w
roc                      +  +  +  .  .  .  .  .  .  .  +  +  o  o  +  .  .  c  +  .  .  o  .  +  +  .  o  m  2  2  +
precision_recall         +  +  +  .  .  .  .  .  .  .  +  +  o  o  +  .  .  c  +  .  .  o  .  +  +  .  o  m  2  2  +
net_benefit              +  +  +  .  .  .  .  .  .  .  +  +  o  o  +  .  .  c  +  .  .  o  .  +  +  .  o  m  2  2  +
calibration              +  +  +  +  +  +  +  +  +  +  +  +  o  o  +  +  +  c  +  +  +  o  +  +  +  +  o  m  +  +  +
hosmer_lemeshow          +  +  +  .  .  .  .  .  .  .  +  +  o  o  +  .  .  c  +  .  .  o  .  +  +  .  o  m  2  2  w
confusion_matrix         +  +  +  .  .  .  .  .  .  .  +  +  +  +  +  .  .  c  +  .  .  +  .  +  +  .  +  m  2  2  +
sensitivity_specificity  +  +  +  .  .  .  .  .  .  .  +  +  o  o  +  .  .  c  +  .  .  o  .  +  +  .  o  m  2  2  +
boundary                 +  +  +  .  .  .  .  .  .  .  +  +  o  o  g  .  .  c  g  .  .  o  .  g  +  .  o  m  2  2  +
fixed_effects            .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  .  .  .  .  .  .  .  .  .  .  m  .  .  .
proportional_odds_test   .  .  .  .  .  .  .  .  .  .  .  .  .  +  .  .  .  .  .  .  .  g  .  .  .  .  .  .  .  .  .
group_sd                 .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  +  +  +  .  .  .  .  .  .  .
icc                      .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  +  +  +  .  .  .  .  .  .  .
quadrature               .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  +  +  +  .  .  .  .  .  .  .
group_test               .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  +  +  +  .  .  .  .  .  .  .
group_sd_interval        .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  +  +  +  .  .  .  .  .  .  .
group_effects            .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  +  +  +  .  .  .  .  .  .  .
group_covariance         .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  +  +  +  .  .  .  .  .  .  .
variance_components      .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  +  +  +  .  .  .  .  .  .  .
plot_group_effects       .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  +  +  +  .  .  .  .  .  .  .
penalty                  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  .  .  .  .
selected                 .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  .  .  .  .
path                     .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  .  .  .  .

                        lo pr qb po qp nb tp ga gm tw fi ri mu or Fl Fp Fg cl Rl Rp Rn Ro Rg Rc Nl Np Nm MI Hu Zi GE
cv                       .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  .  .  .  .
fits                     .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  .  .  .
df                       .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  .  .  .
fmi                      .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  .  .  .
summary                  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
plot_cost                +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  m  +  +  w
plot_coefficients        +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
plot_effect              +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  c  +  +  +  +  +  +  +  +  +  m  +  +  +
plot_residuals           +  +  +  +  +  +  +  +  +  +  +  +  o  o  +  +  +  c  +  +  +  o  +  +  +  +  o  m  2  2  +
plot_quantiles           +  +  v  +  v  +  +  +  +  v  +  +  o  +  +  +  +  c  +  +  +  +  +  +  +  +  o  m  +  +  w
plot_rootogram           .  .  v  +  v  +  +  .  .  v  .  .  .  .  .  +  .  c  .  +  +  .  .  .  .  +  .  m  +  +  w
plot_boundary            +  +  +  .  .  .  .  .  .  .  +  +  +  +  g  .  .  c  g  .  .  g  .  g  +  .  +  m  2  2  +
plot_roc                 +  +  +  .  .  .  .  .  .  .  +  +  o  o  +  .  .  c  +  .  .  o  .  +  +  .  o  m  2  2  +
plot_precision_recall    +  +  +  .  .  .  .  .  .  .  +  +  o  o  +  .  .  c  +  .  .  o  .  +  +  .  o  m  2  2  +
plot_net_benefit         +  +  +  .  .  .  .  .  .  .  +  +  o  o  +  .  .  c  +  .  .  o  .  +  +  .  o  m  2  2  +
plot_calibration         +  +  +  +  +  +  +  +  +  +  +  +  o  o  +  +  +  c  +  +  +  o  +  +  +  +  o  m  +  +  +
plot_path                .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  .  .  .  .
plot_cv                  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  .  +  +  +  .  .  .  .
save                     +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
pickle                   +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
irls.table crude         +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  s  s  s  +  2  2  +
irls.table               +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
irls.pool                +  +  +  +  +  +  +  +  +  +  +  p  +  +  +  +  +  +  +  +  +  +  +  +  s  s  s  m  +  +  +
irls.lr_test             +  +  +  +  +  +  +  +  +  +  p  p  +  +  +  +  +  +  +  +  +  +  +  +  s  s  s  m  +  +  w
irls.compare_auc         +  +  +  .  .  .  .  .  .  .  +  +  .  .  +  .  .  .  +  .  .  .  .  +  +  .  .  .  .  .  w
irls.bootstrap           +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
irls.plot_estimates      +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +  +
"""  # noqa: E501


def rows_of(table):
    """Each row's name, with its mark for each model."""
    header, *lines = filter(None, table.splitlines())
    assert header.split() == list(MODELS)
    start = header.index("lo")
    rows = (line for line in lines if line != header)
    return {
        row[:start].strip(): dict(zip(MODELS, row[start:].split(), strict=True)) for row in rows
    }


@pytest.fixture(scope="module")
def cases():
    data = simulate(np.random.default_rng(1), n_rows=180, n_units=12)
    return {key: Case(model, data) for key, model in MODELS.items()}


def assert_cell(name, mark, refusal, check, case):
    if mark == "+":
        pairs = list(check(case))
        assert not all(_is_void(found) for found, _ in pairs), "the check compared nothing"
        for found, expected in pairs:
            assert_agree(found, expected)
    elif mark == "n":
        assert np.isnan(np.asarray(getattr(case.fit, name))).all()
    else:
        assert refusal, "no words are listed for this refusal"
        with refuses(refusal):
            list(check(case))


def _is_void(value):
    return not isinstance(value, str | list | None) and np.isnan(np.asarray(value, float)).all()


def assert_warned(caught, pattern):
    """There is a warning if there is a pattern, and every warning has that pattern."""
    found = [str(warning.message) for warning in caught if warning.category is irls.IrlsWarning]
    assert bool(found) == bool(pattern), found or f"no warning says {pattern}"
    assert [message for message in found if not re.match(pattern, message)] == []


def assert_row(name, marks, refusals, check, cases):
    for key, case in cases.items():
        try:
            refusal = messages.pattern_for(refusals.get(marks[key], {}), name, key, case)
            with warnings.catch_warnings(
                record=True, action="always", category=irls.IrlsWarning
            ) as caught:
                assert_cell(name, marks[key], refusal, check, case)
            assert_warned(caught, messages.pattern_for(messages.WARNINGS, name, key, case))
        except Exception as error:
            error.add_note(f"In the row {name!r}, for the {case.model.name} ({key}).")
            raise


@pytest.mark.parametrize("name", rows_of(KEYWORDS))
def test_a_keyword(name, cases):
    assert_row(
        name, rows_of(KEYWORDS)[name], messages.REFUSED_KEYWORDS, options.CHECKS[name], cases
    )


@pytest.mark.parametrize("name", rows_of(NAMES))
def test_a_name(name, cases):
    assert_row(name, rows_of(NAMES)[name], messages.REFUSED_NAMES, methods.CHECKS[name], cases)


def first_words(table):
    return {name.split()[0] for name in rows_of(table)}


def public_functions():
    return {name: f for name in irls.__all__ if inspect.isfunction(f := getattr(irls, name))}


def test_every_keyword_has_a_row():
    signatures = {f: inspect.signature(f).parameters for f in public_functions().values()}
    fitting = {f: names for f, names in signatures.items() if "formula" in names}
    assert {*fitting} <= {model.function for model in MODELS.values()}
    assert {name for names in fitting.values() for name in names} == first_words(KEYWORDS) | {
        "formula"
    }
    assert {f"cov_type {name}" for name in irls.options.COV_TYPES} <= rows_of(KEYWORDS).keys()
    assert rows_of(KEYWORDS).keys() == options.CHECKS.keys()


def test_every_name_has_a_row(cases):
    def with_subclasses(kind):
        return [kind, *(each for sub in kind.__subclasses__() for each in with_subclasses(sub))]

    kinds = with_subclasses(irls.Result)
    tested = {type(case.fit) for case in cases.values()}
    tested.add(MixedTwoPartResult)  # in distributions/two_part/test_random_terms.py
    assert {kind for kind in kinds if not kind.__subclasses__()} <= tested
    names = {name for kind in kinds for name in dir(kind) if not name.startswith("_")}
    others = public_functions().items()
    names |= {f"irls.{k}" for k, f in others if "formula" not in inspect.signature(f).parameters}
    assert names - {"irls.load"} == first_words(NAMES) - {"pickle"}  # the row of save loads too
    assert rows_of(NAMES).keys() == methods.CHECKS.keys()

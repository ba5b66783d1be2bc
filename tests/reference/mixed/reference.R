# R's side of cases.py. Run through generate.py: Rscript reference.R <folder> <output>

suppressMessages({library(lmerTest); library(glmmTMB); library(ordinal)})
options(warn = 1)
invisible(Sys.setlocale("LC_COLLATE", "C"))
folder <- commandArgs(TRUE)[1]
plan <- jsonlite::read_json(file.path(folder, "plan.json"), TRUE, simplifyDataFrame = FALSE)
some <- function(n, count) unique(round(seq(1, n, length.out = count)))

formula_of <- function(case, terms = NULL) {
  sides <- strsplit(case$formula, " ~ ")[[1]]
  y <- sides[1]
  if (!is.null(case$trials)) y <- sprintf("cbind(%s, %s - %s)", y, case$trials, y)
  if (case$family == "ordinal") y <- sprintf("ordered(%s)", y)
  offset <- if (!is.null(case$offset)) sprintf("offset(%s)", case$offset)
  reformulate(c(if (is.null(terms)) sides[2] else terms, offset), str2lang(y), env = globalenv())
}

# Each peer's optimiser is tightened, so that R is the accurate side.

fit_linear <- function(case, d, terms = NULL, reml = case$reml) {
  control <- lmerControl("bobyqa", optCtrl = list(rhoend = 1e-12, maxfun = 1e5), calc.derivs = FALSE)
  w <- if (!is.null(case$weights)) d[[case$weights]]
  do.call(lmer, list(formula_of(case, terms), d, REML = reml, weights = w, control = control))
}

fit_tmb <- function(case, d, terms = NULL) {
  family <- list(binomial = binomial, poisson = poisson, negative_binomial = nbinom2, gamma = Gamma)
  fit <- function(...) glmmTMB(formula_of(case, terms), d, family[[case$family]](case$link), ...)
  m <- fit()
  best <- m$fit$par
  for (step in 1:2) best <- best - solve(optimHess(best, m$obj$fn, m$obj$gr), c(m$obj$gr(best)))
  fit(start = lapply(split(best, names(m$fit$par)), unname))
}

fit_ordinal <- function(case, d, terms = NULL) {
  # Without useMatrix, one random intercept goes to C code that swaps cloglog and loglog.
  control <- clmm.control(gradTol = 1e-6, useMatrix = TRUE)
  do.call(clmm, list(formula_of(case, terms), d, link = case$link, control = control))
}

# What is kept of a fit

covariances <- function(parts) {
  unname(Map(function(v, name) list(grouping = name, terms = I(colnames(v)), values = I(c(v))),
             parts, names(parts)))
}

# `sds` has the layout of `effects`: a matrix of groups by terms for each grouping.
some_effects <- function(effects, sds) {
  unname(Map(function(e, sd, name) {
    rows <- some(nrow(e), 3)
    list(grouping = name, terms = I(colnames(e)), groups = I(rownames(e)[rows]),
         values = I(c(as.matrix(e)[rows, ])), sds = I(c(as.matrix(sd)[rows, ])))
  }, effects, sds, names(effects)))
}

# car's type II: what a term adds to Wald's statistic of the terms that contain it.
type_two <- function(term, m) {
  uses <- attr(terms(m), "factors") > 0
  above <- which(colSums(uses[uses[, term], , drop = FALSE]) == sum(uses[, term]))
  wald <- function(terms) {
    k <- attr(model.matrix(m), "assign") %in% terms
    if (any(k)) sum(fixef(m)[k] * solve(as.matrix(vcov(m))[k, k], fixef(m)[k])) else 0
  }
  wald(above) - wald(above[names(above) != term])
}

linear <- function(case, d) {
  m <- fit_linear(case, d)
  table <- coef(summary(m))
  effects <- lme4::ranef(m, condVar = TRUE)
  diagonals <- function(v) t(matrix(apply(v, 3, function(one) diag(as.matrix(one))), dim(v)[1]))
  sds <- lapply(effects, function(e) {
    v <- attr(e, "postVar")
    sqrt(do.call(cbind, lapply(if (is.list(v)) v else list(v), diagonals)))
  })
  found <- list(
    names = I(rownames(table)), params = I(table[, 1]), bse = I(table[, 2]), df = I(table[, 3]),
    llf = c(logLik(m)), aic = AIC(m), scale = sigma(m)^2, covariances = covariances(lme4::VarCorr(m)),
    effects = some_effects(effects, sds), predictions = I(predict(m)[some(nrow(d), 4)])
  )
  stopifnot(isSingular(m) == case$singular)
  if (nrow(tests <- anova(m, type = 2))) {
    found$anova <- list(terms = I(rownames(tests)), df = I(tests$NumDF), statistic = I(tests$F),
                        p_value = I(tests$Pr), wald = I(sapply(rownames(tests), type_two, m)))
  }
  if (!grepl("\\|\\||\\(0 \\+", case$formula)) { # ranova puts an intercept in such a slope's place
    tests <- ranova(m)[-1, ]
    found$ranova <- list(terms = I(rownames(tests)), df = I(tests$Df), statistic = I(tests$LRT))
  }
  if (!is.null(case$smaller)) {
    tests <- anova(fit_linear(case, d, case$smaller, FALSE), fit_linear(case, d, reml = FALSE))
    found$smaller <- list(statistic = tests$Chisq[2], df = tests$Df[2])
  }
  if (case$profile) {
    usual <- lmer(formula_of(case), d, REML = FALSE) # the tight optimiser takes minutes to profile
    bounds <- confint(profile(usual, "theta_", signames = FALSE, alphamax = 0.03))
    found$profile <- list(names = I(rownames(bounds)), low = I(bounds[, 1]), high = I(bounds[, 2]))
  }
  found
}

compare <- function(m, smaller) {
  list(statistic = 2 * c(logLik(m) - logLik(smaller)),
       df = attr(logLik(m), "df") - attr(logLik(smaller), "df"))
}

tmb <- function(case, d) {
  m <- fit_tmb(case, d)
  table <- coef(summary(m))$cond
  effects <- glmmTMB::ranef(m, condVar = FALSE)$cond
  # glmmTMB's own errors add those of the parameters. These are given the parameters, as lme4's.
  curvature <- m$obj$env$spHess(m$fit$parfull, random = TRUE)
  flat <- split(sqrt(diag(solve(as.matrix(curvature)))),
                rep(seq_along(effects), sapply(effects, function(e) prod(dim(e)))))
  sds <- Map(function(sd, e) matrix(sd, nrow(e), byrow = TRUE), flat, effects)
  parts <- glmmTMB::VarCorr(m)$cond
  if (case$singular) { # on glmmTMB's log scale, a variance only tends to 0
    parts <- lapply(parts, function(v) v * (abs(v) > 1e-6))
    effects <- Map(function(e, sd) e * (sd > 1e-3), effects, sds)
    sds <- lapply(sds, function(sd) sd * (sd > 1e-3))
  }
  found <- list(
    names = I(rownames(table)), params = I(table[, 1]), bse = I(table[, 2]), llf = c(logLik(m)),
    aic = AIC(m), covariances = covariances(parts), effects = some_effects(effects, sds),
    predictions = I(predict(m, type = "response")[some(nrow(d), 4)])
  )
  if (case$family == "gamma") found$scale <- sigma(m)^2
  if (case$family == "negative_binomial") found$theta <- sigma(m)
  if (!is.null(case$smaller)) found$smaller <- compare(m, fit_tmb(case, d, case$smaller))
  if (case$profile) { # the logs of the standard deviations come first in theta
    labels <- unlist(Map(function(v, g) paste0("sd_", colnames(v), "|", g), parts, names(parts)))
    places <- which(names(m$fit$par) == "theta")[seq_along(labels)]
    bounds <- exp(sapply(places, function(k) TMB::tmbroot(m$obj, k, continuation = TRUE)))
    found$profile <- list(names = I(labels), low = I(bounds[1, ]), high = I(bounds[2, ]))
  }
  found
}

cumulative <- function(case, d) {
  m <- fit_ordinal(case, d)
  table <- coef(summary(m))
  found <- list(
    names = I(rownames(table)), params = I(table[, 1]), bse = I(table[, 2]), llf = c(logLik(m)),
    aic = AIC(m), covariances = covariances(ordinal::VarCorr(m)),
    effects = some_effects(ordinal::ranef(m), lapply(condVar(m), sqrt)),
    predictions = I(fitted(m)[some(nrow(d), 4)])
  )
  if (!is.null(case$smaller)) found$smaller <- compare(m, fit_ordinal(case, d, case$smaller))
  found
}

reference <- function(case, name) {
  message(name)
  d <- read.csv(file.path(folder, paste0(name, ".csv")), stringsAsFactors = TRUE)
  for (g in unlist(lapply(reformulas::findbars(formula_of(case)), function(bar) all.vars(bar[[3]])))) {
    d[[g]] <- factor(d[[g]])
  }
  found <- list(lmerTest = linear, glmmTMB = tmb, clmm = cumulative)[[case$peer]](case, d)
  c(found, list(rows = I(some(nrow(d), 4) - 1)))
}

values <- Map(reference, plan, names(plan))
lines <- sapply(values, jsonlite::toJSON, digits = I(10), auto_unbox = TRUE)
writeLines(c("{", paste0('"', names(values), '": ', lines, collapse = ",\n"), "}"), commandArgs(TRUE)[2])

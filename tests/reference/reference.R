# Computes the cases of cases.py. Run through generate.py: Rscript reference.R <folder> <output>

packages <- c(
  "car", "jsonlite", "logistf", "marginaleffects", "MASS", "numDeriv", "pROC", "sandwich",
  "statmod"
)
for (package in packages) suppressMessages(loadNamespace(package))
library(splines)
options(warn = 1, marginaleffects_safe = FALSE)
folder <- commandArgs(TRUE)[1]

# Data ---------------------------------------------------------------------------------------------

# patsy's C(x, Sum) and its like: R's contrasts, under patsy's column labels.
coded <- function(x, scheme) {
  x <- factor(x)
  contrasts(x) <- scheme(levels(x))
  x
}
labelled <- function(matrix, labels) `colnames<-`(matrix, labels[seq_len(ncol(matrix))])
Sum <- function(levels) labelled(contr.sum(levels), paste0("S.", levels))
Helmert <- function(levels) labelled(contr.helmert(levels), paste0("H.", levels[-1]))
Diff <- function(levels) labelled(MASS::contr.sdif(levels), paste0("D.", levels))
Poly <- function(levels) labelled(contr.poly(length(levels)), c(".Linear", ".Quadratic", ".Cubic"))

# The rows that irls uses: complete, with a positive weight (.w), and repeated by their frequency.
rows_of <- function(spec, table = spec$data) {
  d <- read.csv(file.path(folder, paste0(sub("/", "_", table), ".csv")), na.strings = "")
  variables <- all.vars(as.formula(spec$formula))
  options <- unlist(spec[c("trials", "weights", "freq_weights", "offset", "cluster")])
  d <- na.omit(d[intersect(names(d), c(".row", variables, options))])
  d$.w <- if (is.null(spec$weights)) 1 else d[[spec$weights]]
  d <- d[d$.w > 0, ]
  if (!is.null(spec$freq_weights)) d <- d[rep(seq_len(nrow(d)), d[[spec$freq_weights]]), ]
  y <- d[[variables[1]]]
  event <- spec$event %||% c("yes", "Yes", "y", "Y")
  if (is.character(y)) d[[variables[1]]] <- as.numeric(y %in% event)
  for (name in names(Filter(is.character, d))) {
    levels <- sort(unique(d[[name]]), method = "radix") # by code point, as in Python
    d[[name]] <- factor(d[[name]], union(spec$reference[[name]], levels))
  }
  `rownames<-`(d, NULL)
}

formula_of <- function(spec) {
  sides <- strsplit(spec$formula, " ~ ")[[1]]
  if (!is.null(spec$trials)) sides[1] <- sprintf("cbind(%1$s, %2$s - %1$s)", sides[1], spec$trials)
  if (!is.null(spec$offset)) sides[2] <- sprintf("%s + offset(%s)", sides[2], spec$offset)
  as.formula(paste(sides, collapse = " ~ "), env = globalenv())
}

# Positions of twelve rows spread over the data, named by their label in Python.
spread <- function(d) {
  first <- which(!duplicated(d$.row))
  at <- first[unique(round(seq(1, length(first), length.out = 12)))]
  setNames(at, d$.row[at])
}

# Fitting ------------------------------------------------------------------------------------------

# Fractional responses and weights are meant.
allow_fractions <- function(code) {
  withCallingHandlers(code, warning = function(w) {
    if (grepl("non-integer", conditionMessage(w))) invokeRestart("muffleWarning")
  })
}

# glm.fit, restarted from its own answer until that stops moving, so that its weights and errors are
# those at the solution. A tiny epsilon would not do: it only bounds the change in deviance, and it
# also turns off the detection of aliased columns.
settled <- function(x, y, ..., start = NULL, etastart = NULL, mustart = NULL, control = NULL) {
  fit <- suppressWarnings( # about steps cut short on the way
    glm.fit(x, y, ..., start = start, etastart = etastart, mustart = mustart)
  )
  for (restart in 1:1000) {
    eta <- fit$linear.predictors
    fit <- glm.fit(x, y, ..., start = replace(coef(fit), is.na(coef(fit)), 0))
    if (max(abs(fit$linear.predictors - eta)) <= 1e-12 * max(abs(eta))) return(fit)
  }
  stop("the fit does not settle")
}

family_of <- function(spec) {
  if (spec$family == "tweedie") return(statmod::tweedie(spec$power, link.power = 0))
  if (!is.null(spec$theta)) { # without dispersion = 1, summary() would estimate one
    return(modifyList(MASS::negative.binomial(spec$theta), list(dispersion = 1)))
  }
  name <- switch(spec$family, gamma = "Gamma", inverse_gaussian = "inverse.gaussian", spec$family)
  do.call(name, as.list(spec$link))
}

fit_negative_binomial <- function(formula, d) {
  control <- glm.control(epsilon = 1e-11, maxit = 200)
  m <- do.call(MASS::glm.nb, list(formula, d, d$.w, method = "settled", control = control))
  # glm.nb gives theta.ml a loose tolerance, and so an error from the step before the last.
  theta <- MASS::theta.ml(m$y, fitted(m), sum(d$.w), d$.w, limit = 100, eps = 1e-12)
  stopifnot(abs(theta / m$theta - 1) < 1e-7)
  m$SE.theta <- attr(theta, "SE")
  m
}

fit_glm <- function(formula, d, family) {
  start <- NULL
  if (family$link %in% c("log", "inverse", "1/mu^2")) { # R's own start can leave the link's domain
    null <- do.call(glm, list(update(formula, . ~ 1), family, d, weights = d$.w))
    offset <- model.offset(model.frame(formula, d)) %||% 0
    intercept <- coef(null) - if (family$link == "log") mean(offset) else 0
    start <- c(intercept, rep(0, ncol(model.matrix(formula, d)) - 1))
  }
  m <- do.call(glm, list(formula, family, d, weights = d$.w, start = start, method = "settled"))
  clipped <- grepl("binomial", family$family) && min(fitted(m), 1 - fitted(m)) < 1e-12
  stopifnot(!clipped, !m$boundary)
  m
}

# Each row's derivative of the log-likelihood by eta, for unit dispersion.
score <- function(eta, y, w, family) {
  mu <- family$linkinv(eta)
  w * (y - mu) * family$mu.eta(eta) / family$variance(mu)
}

covariance <- function(m, spec) {
  bread <- sandwich::bread(m)
  if (identical(spec$information, "observed")) {
    stopifnot(spec$family == "binomial")
    x <- model.matrix(m)
    at_shift <- function(shift) score(m$linear.predictors + shift, m$y, m$prior.weights, m$family)
    bread <- nobs(m) * solve(crossprod(x, -drop(numDeriv::jacobian(at_shift, 0)) * x))
    if (!m$robust) return(bread / nobs(m))
  }
  if (!m$robust) return(vcov(m, complete = FALSE))
  type <- spec$cov_type %||% "HC0"
  meat <- if (is.null(spec$cluster)) {
    sandwich::meatHC(m, type)
  } else {
    sandwich::meatCL(m, m$rows[spec$cluster], type)
  }
  sandwich::sandwich(m, bread, meat)
}

# R's fit, with its rows, the chosen covariance V, and the degrees of freedom of its tests.
fit_model <- function(spec) {
  d <- rows_of(spec)
  m <- if (spec$family == "negative_binomial" && is.null(spec$theta)) {
    fit_negative_binomial(formula_of(spec), d)
  } else {
    fit_glm(formula_of(spec), d, family_of(spec))
  }
  m$rows <- d
  m$robust <- !is.null(spec$cov_type) || !is.null(spec$cluster)
  m$dispersed <- !spec$family %in% c("binomial", "poisson", "negative_binomial")
  m$test_df <- if (m$dispersed) df.residual(m) else Inf
  if (!is.null(spec$cluster)) m$test_df <- min(lengths(lapply(d[spec$cluster], unique))) - 1
  m$V <- covariance(m, spec)
  m
}

estimable <- function(m) model.matrix(m)[, !is.na(coef(m)), drop = FALSE]

# The deviance on the columns x, at the model's theta if it has one.
deviance_on <- function(m, x, offset = 0, start = NULL) {
  offset <- rep(0, nrow(x)) + offset + (m$offset %||% 0)
  settled(x, m$y, m$prior.weights, offset = offset, family = m$family, start = start)$deviance
}

# R's binomial log-likelihood rounds the weights of a 0/1 response, and irls does not.
log_likelihood <- function(m, spec) {
  binary <- spec$family == "binomial" && is.null(spec$trials) && all(m$y %in% 0:1)
  if (binary) -deviance(m) / 2 else as.numeric(logLik(m))
}

chi_square_test <- function(statistic, df) {
  list(statistic = statistic, df = df, p_value = pchisq(statistic, df, lower.tail = FALSE))
}

# car takes the denominator's degrees of freedom from the rows, where clusters give fewer.
f_test <- function(chi_square, df, m) {
  statistic <- chi_square / df
  list(statistic = statistic, df = df, p_value = pf(statistic, df, m$test_df, lower.tail = FALSE))
}

by_row <- function(m, table) {
  at <- spread(m$rows)
  `rownames<-`(table[at, , drop = FALSE], names(at))
}

# The model's probabilities p for its own or other rows, with one 0/1 outcome y a trial or unit of
# weight. Rounding keeps the probabilities of equal rows tied.
outcomes <- function(spec, data = NULL) {
  m <- fit_model(spec)
  d <- rows_of(spec, data %||% spec$data)
  p <- signif(predict(m, d, type = "response"), 12)
  y <- d[[all.vars(formula(m))[1]]]
  trials <- if (is.null(spec$trials)) 1 else d[[spec$trials]]
  counts <- c(y, trials - y) * d$.w
  stopifnot(abs(counts - round(counts)) < 1e-9)
  data.frame(y = rep(1:0, each = nrow(d)), p = unname(p))[rep(seq_along(counts), round(counts)), ]
}

# The checks ---------------------------------------------------------------------------------------

checks <- list()

coefficient_table <- function(m) {
  estimate <- coef(m)
  std_error <- unname(sqrt(diag(m$V))[names(estimate)])
  margin <- qt(0.975, m$test_df) * std_error
  p_value <- 2 * pt(-abs(estimate / std_error), m$test_df)
  cbind(estimate, std_error, p_value, conf_low = estimate - margin, conf_high = estimate + margin)
}

checks$coefficients <- function(spec) coefficient_table(fit_model(spec))

checks$fit <- function(spec) {
  m <- fit_model(spec)
  intercept <- attr(terms(m), "intercept")
  llf <- log_likelihood(m, spec)
  k <- attr(logLik(m), "df")
  scalars <- list(
    llf = llf, aic = 2 * k - 2 * llf, bic = log(nobs(m)) * k - 2 * llf,
    deviance = deviance(m), null_deviance = m$null.deviance, scale = summary(m)$dispersion,
    nobs = nobs(m), df_model = m$rank - intercept, df_resid = df.residual(m)
  )
  if (spec$family %in% c("binomial", "poisson")) {
    llr <- m$null.deviance - deviance(m)
    scalars$llnull <- llf - llr / 2
    if (m$rank > intercept) {
      scalars$llr <- llr
      scalars$llr_pvalue <- pchisq(llr, m$rank - intercept, lower.tail = FALSE)
    }
  }
  if (spec$family == "binomial" && m$rank > intercept) {
    kernel <- sum(m$prior.weights * (m$y * log(fitted(m)) + (1 - m$y) * log1p(-fitted(m))))
    scalars$prsquared <- 1 - kernel / (kernel - llr / 2)
  }
  if (m$dispersed) scalars$prsquared <- NA
  if (inherits(m, "negbin")) scalars[c("theta", "theta_se")] <- list(m$theta, m$SE.theta)
  rows <- cbind(
    fittedvalues = fitted(m), linear_predictor = m$linear.predictors,
    resid_response = resid(m, "response"), resid_pearson = resid(m, "pearson"),
    resid_deviance = resid(m, "deviance")
  )
  list(coefficients = coefficient_table(m), scalars = scalars, rows = by_row(m, rows))
}

checks$firth <- function(spec) {
  d <- rows_of(spec)
  if (!is.null(spec$trials)) { # logistf takes 0/1 rows: one for the successes, one for the failures
    response <- all.vars(formula_of(spec))[1]
    counts <- c(d[[response]], d[[spec$trials]] - d[[response]])
    d <- rbind(replace(d, response, 1), replace(d, response, 0))
    d$.w <- d$.w * counts
    d <- d[counts > 0, ]
    spec$trials <- NULL
  }
  m <- do.call(logistf::logistf, list(
    formula_of(spec), d, weights = d$.w,
    control = logistf::logistf.control(
      5000, lconv = 1e-11, gconv = 1e-9, xconv = 1e-11, collapse = FALSE
    ),
    plcontrol = logistf::logistpl.control(5000, lconv = 1e-11, xconv = 1e-10)
  ))
  # logistf's own p-values are 1 - pchisq(), which loses the small ones.
  p_value <- sapply(seq_along(coef(m)), function(j) {
    loglik <- do.call(logistf::logistftest, list(m, test = j))$loglik
    chi_square_test(2 * (loglik[["full"]] - loglik[["null"]]), 1)$p_value
  })
  stopifnot(abs(p_value - m$prob) < 1e-8)
  table <- cbind(
    estimate = coef(m), std_error = sqrt(diag(m$var)), p_value,
    conf_low = m$ci.lower, conf_high = m$ci.upper
  )
  list(coefficients = table, llf = sum(d$.w * dbinom(m$y, 1, m$predict, log = TRUE)))
}

# Fisher scoring on the negative log-likelihood plus ridge / 2 * |beta|^2, intercept excluded.
checks$ridge <- function(spec) {
  d <- rows_of(spec)
  family <- family_of(spec)
  parts <- suppressWarnings(do.call(glm, list(formula_of(spec), family, d, weights = d$.w)))
  x <- model.matrix(parts)
  w <- parts$prior.weights
  offset <- parts$offset %||% 0
  penalty <- spec$ridge * (colnames(x) != "(Intercept)")
  beta <- c(family$linkfun(weighted.mean(parts$y, w)) - mean(offset), rep(0, ncol(x) - 1))
  for (iteration in 1:200) {
    eta <- drop(x %*% beta) + offset
    curvature <- w * family$mu.eta(eta)^2 / family$variance(family$linkinv(eta))
    gradient <- crossprod(x, score(eta, parts$y, w, family)) - penalty * beta
    step <- drop(solve(crossprod(x, curvature * x) + diag(penalty), gradient))
    beta <- beta + step
  }
  stopifnot(abs(step) < 1e-10 * abs(beta))
  cbind(estimate = beta)
}

# By root-finding: confint() interpolates.
checks$profile <- function(spec, alpha = 0.05) {
  m <- fit_model(spec)
  x <- estimable(m)
  beta <- coef(m)[colnames(x)]
  critical <- qt(1 - alpha / 2, m$test_df)
  dispersion <- summary(m)$dispersion
  bound <- function(j, side) {
    along <- side * m$V[, j] / sqrt(m$V[j, j]) # the Wald path, a standard error to the unit
    excess <- function(distance) {
      b <- beta + distance * along
      rise <- deviance_on(m, x[, -j, drop = FALSE], x[, j] * b[j], start = b[-j]) - deviance(m)
      rise / dispersion - critical^2
    }
    distance <- uniroot(excess, c(0.9, 1.1) * critical, extendInt = "upX", tol = 1e-11)$root
    beta[[j]] + distance * along[[j]]
  }
  bounds <- outer(seq_along(beta), c(conf_low = -1, conf_high = 1), Vectorize(bound))
  `rownames<-`(bounds[match(names(coef(m)), names(beta)), ], names(coef(m)))
}

checks$anova <- function(spec) {
  m <- fit_model(spec)
  if (!anyNA(coef(m))) m$control <- glm.control(epsilon = 1e-14, maxit = 500) # for car's refits
  table <- if (m$robust) {
    suppressMessages(car::Anova(m, test.statistic = "Wald", vcov. = m$V))
  } else {
    car::Anova(m, test.statistic = if (m$dispersed) "F" else "LR")
  }
  table <- as.matrix(table)[rownames(table) != "Residuals", , drop = FALSE]
  statistic <- table[, colnames(table) %in% c("Chisq", "LR Chisq", "F value")]
  tests <- cbind(df = table[, "Df"], statistic, p_value = table[, ncol(table)])
  if (m$robust && is.finite(m$test_df)) tests[, -1] <- do.call(cbind, f_test(statistic, tests[, 1], m)[-2])
  `rownames<-`(tests, rownames(table))
}

checks$anova_by_variable <- function(spec) {
  m <- fit_model(spec)
  x <- model.matrix(m)
  uses <- lapply(labels(terms(m)), function(term) all.vars(str2lang(term)))
  t(sapply(unique(unlist(uses)), function(variable) {
    dropped <- attr(x, "assign") %in% which(sapply(uses, is.element, el = variable))
    unlist(chi_square_test(deviance_on(m, x[, !dropped, drop = FALSE]) - deviance(m), sum(dropped)))
  }))
}

checks$wald_test <- function(spec, hypothesis) {
  m <- fit_model(spec)
  test <- if (m$dispersed && !m$robust) "F" else "Chisq"
  hypotheses <- strsplit(hypothesis, ", ")[[1]]
  row <- car::linearHypothesis(m, hypotheses, vcov. = m$V, test = test, singular.ok = TRUE)[2, ]
  if (m$robust && is.finite(m$test_df)) return(f_test(row$Chisq, row$Df, m))
  list(statistic = row[[test]], df = row$Df, p_value = row[[ncol(row)]])
}

checks$lr_test <- function(spec, smaller) {
  large <- fit_model(spec)
  small <- fit_model(replace(spec, "formula", smaller))
  if (large$dispersed) {
    row <- anova(small, large, test = "F")[2, ]
    return(list(statistic = row$F, df = row$Df, p_value = row$`Pr(>F)`))
  }
  gain <- log_likelihood(large, spec) - log_likelihood(small, spec)
  chi_square_test(2 * gain, large$rank - small$rank)
}

checks$marginal_effects <- function(spec, at = NULL, by = NULL) {
  m <- fit_model(spec)
  d <- m$rows[names(m$rows) != "type"] # a response of this name would change the averages
  d$.w <- m$prior.weights
  variables <- all.vars(reformulate(labels(terms(m))))
  if (identical(at, "mean")) {
    d <- as.data.frame(lapply(d, mean))
  } else if (!is.null(at)) {
    d <- merge(d[setdiff(names(d), names(at))], expand.grid(at))
  }
  groups <- c(names(at), by)
  # On a plain "glm", marginaleffects 0.32 builds the design itself and learns ns() and poly() anew
  # from the shifted rows, which makes their slopes zero. Any other class goes through predict().
  class(m) <- c("by_predict", class(m))
  effects <- lapply(variables, function(variable) {
    x <- m$rows[[variable]]
    as.data.frame(marginaleffects::avg_slopes(
      m, d, variable, by = groups %||% TRUE, wts = ".w", vcov = m$V, type = "response",
      eps = if (is.numeric(x)) 1e-4 * sd(x), numderiv = "richardson"
    ))[c("term", "contrast", groups, "estimate", "std.error")]
  })
  effects <- do.call(rbind, effects)
  table <- cbind(estimate = effects$estimate, std_error = effects$std.error)
  `rownames<-`(table, do.call(paste, c(effects[c("term", "contrast", groups)], sep = "|")))
}

checks$predict_interval <- function(spec, data = spec$data) {
  m <- fit_model(spec)
  d <- rows_of(spec, data)
  at <- spread(d)
  right <- delete.response(terms(m))
  x <- model.matrix(right, model.frame(right, d, xlev = m$xlevels))[at, colnames(m$V)]
  eta <- setNames(predict(m, d)[at], names(at))
  error <- sqrt(rowSums((x %*% m$V) * x))
  ends <- m$family$linkinv(eta + outer(error, qt(c(0.025, 0.975), m$test_df)))
  table <- cbind(
    estimate = m$family$linkinv(eta), std_error = error * abs(m$family$mu.eta(eta)),
    conf_low = pmin(ends[, 1], ends[, 2]), conf_high = pmax(ends[, 1], ends[, 2])
  )
  `rownames<-`(table, names(at))
}

checks$influence <- function(spec) {
  m <- fit_model(spec)
  by_row(m, cbind(
    leverage = hatvalues(m), cooks_distance = cooks.distance(m),
    std_resid_deviance = rstandard(m), std_resid_pearson = rstandard(m, type = "pearson")
  ))
}

# Before 4.6, R used deviance residuals. Its dfbeta() of the last weighted least-squares step has
# the Pearson residuals in any version.
checks$dfbetas <- function(spec) {
  m <- fit_model(spec)
  x <- model.matrix(m)
  step <- lm(m$residuals ~ 0 + x, weights = m$weights)
  errors <- sqrt(diag(summary(m)$cov.unscaled))
  table <- if (m$dispersed) dfbetas(step) else sweep(dfbeta(step), 2, errors, "/")
  by_row(m, `colnames<-`(table, colnames(x)))
}

checks$vif <- function(spec) {
  table <- suppressMessages(car::vif(fit_model(spec)))
  if (!is.matrix(table)) table <- cbind(table, 1, sqrt(table))
  `colnames<-`(table, c("gvif", "df", "gvif_adjusted"))
}

checks$roc <- function(spec, data = NULL) {
  d <- outcomes(spec, data)
  interval <- pROC::ci.auc(pROC::roc(d$y, d$p, levels = 0:1, direction = "<"), method = "delong")
  list(auc = interval[2], auc_ci = interval[c(1, 3)])
}

checks$auc <- function(spec) checks$roc(spec)["auc"]

checks$calibration <- function(spec, data = NULL) {
  d <- outcomes(spec, data)
  logit <- function(formula) coef(glm(formula, binomial, d, method = "settled"))
  list(
    slope = logit(y ~ qlogis(p))[[2]], intercept = logit(y ~ offset(qlogis(p)))[[1]],
    brier = mean((d$y - d$p)^2)
  )
}

# Groups lie between the distinct quantiles of the probabilities, closed on the right. Empty groups
# do not count.
checks$hosmer_lemeshow <- function(spec, data = NULL, groups = 10) {
  d <- outcomes(spec, data)
  group <- cut(d$p, unique(signif(quantile(d$p, 0:groups / groups), 12)), include.lowest = TRUE)
  observed <- rowsum(cbind(d$y, 1 - d$y), group)
  expected <- rowsum(cbind(d$p, 1 - d$p), group)
  chi_square_test(sum((observed - expected)^2 / expected), nrow(observed) - 2 * is.null(data))
}

checks$confusion_matrix <- function(spec, data = NULL, threshold = 0.5) {
  d <- outcomes(spec, data)
  counts <- table(d$y, factor(d$p >= threshold, c(FALSE, TRUE)))
  list(counts = lapply(1:2, function(observed) as.vector(counts[observed, ])))
}

# Output: one line a case --------------------------------------------------------------------------

plain <- function(x) {
  if (is.matrix(x)) return(list(index = I(rownames(x)), columns = I(colnames(x)), data = unname(x)))
  if (is.list(x)) lapply(x, plain) else unname(x)
}

entry <- function(key, value) {
  json <- function(x) jsonlite::toJSON(x, auto_unbox = TRUE, digits = I(12), na = "null")
  paste0(json(key), ":", json(plain(value)))
}

run <- function(job) {
  key <- paste0(job$check, "/", job$name)
  announce <- function(condition) message("in ", key)
  withCallingHandlers(
    entry(key, allow_fractions(do.call(checks[[job$check]], c(list(job$spec), job$args)))),
    warning = announce, error = announce
  )
}

jobs <- jsonlite::fromJSON(file.path(folder, "cases.json"), simplifyDataFrame = FALSE)
versions <- lapply(setNames(nm = c("base", packages)), function(name) format(packageVersion(name)))
lines <- c(entry("versions", versions), sapply(jobs, run))
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), commandArgs(TRUE)[2])

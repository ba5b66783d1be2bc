# Two-part models by pscl and glmmTMB. Run by generate.py, with a folder of tables and the output.
suppressMessages({ library(pscl); library(glmmTMB) })
paths <- commandArgs(TRUE)

by_pscl <- function(case, d) {
  formula <- as.formula(paste(case$formula, "|", case$zeros))
  is_hurdle <- case$model == "hurdle"
  control <- (if (is_hurdle) hurdle.control else zeroinfl.control)(reltol = 1e-16)
  fit <- (if (is_hurdle) hurdle else zeroinfl)(
    formula, d, control = control,
    dist = if (case$family == "poisson") "poisson" else "negbin"
  )
  rows <- head(d, 5)
  # Its errors come from coarse differences, and have only three digits.
  list(params = as.list(coef(fit)), bse = by_glmmTMB(case, d)$bse, llf = fit$loglik,
       theta = unname(fit$theta), aic = AIC(fit), mean = unname(predict(fit, rows)),
       distribution = unname(predict(fit, rows, type = "prob", at = 0:3)))
}

by_glmmTMB <- function(case, d) {
  family <- switch(paste(case$model, case$family),
    "hurdle poisson" = truncated_poisson, "hurdle negative_binomial" = truncated_nbinom2,
    "hurdle gamma" = ziGamma("log"), "zero_inflated poisson" = poisson, nbinom2)
  formula <- as.formula(sub("Q\\('(.*)'\\)", "\\1", case$formula))
  control <- glmmTMBControl(optCtrl = list(rel.tol = 1e-14, x.tol = 1e-12, iter.max = 1000))
  if (!is.null(case$freq_weights)) d <- d[rep(seq_len(nrow(d)), d[[case$freq_weights]]), ]
  # Its hurdle models the odds of a zero, and not those of a positive value.
  sign <- if (case$model == "hurdle") -1 else 1
  zeros <- as.formula(paste("~", sub("offset(", paste("offset(", sign, "*"), case$zeros, fixed = TRUE)))
  fit <- suppressWarnings(glmmTMB(formula, d, family, ziformula = zeros, control = control))
  # Its own Hessian has three digits, and its optimum four. Richardson's differences mend both.
  par <- fit$fit$par
  par <- par - solve(numDeriv::jacobian(fit$obj$gr, par), c(fit$obj$gr(par)))
  errors <- split(sqrt(diag(solve(numDeriv::jacobian(fit$obj$gr, par)))), names(par))
  par <- split(par, names(par))
  named <- function(count, zero) {
    labels <- Map(paste0, c("count_", "zero_"), lapply(fixef(fit)[1:2], names))
    as.list(setNames(c(count, zero), unlist(labels)))
  }
  if (case$family == "gamma" && !grepl("|", case$formula, fixed = TRUE)) {
    positive <- d[d[[all.vars(formula)[1]]] > 0, ]  # for Pearson's dispersion
    errors$beta <- sqrt(diag(vcov(glm(formula, Gamma("log"), positive, epsilon = 1e-14))))
  }
  sds <- lapply(VarCorr(fit)[1:2], function(part) lapply(part, attr, "stddev"))
  list(params = named(par$beta, sign * par$betazi),
       bse = named(errors$beta, errors$betazi), llf = c(logLik(fit)), aic = AIC(fit), sds = I(sort(as.numeric(unlist(sds)))))
}

plan <- jsonlite::read_json(file.path(paths[1], "plan.json"))
values <- Map(function(name, case) {
  d <- read.csv(file.path(paths[1], paste0(name, ".csv")))
  (if (case$peer == "pscl") by_pscl else by_glmmTMB)(case, d)
}, names(plan), plan)
jsonlite::write_json(values, paths[2], digits = NA, auto_unbox = TRUE)

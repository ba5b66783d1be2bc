# R's side of cases.py. Run through generate.py: Rscript reference.R <folder> <output>

suppressMessages({library(survival); library(lme4); library(glmmTMB)})
options(warn = 1)
folder <- commandArgs(TRUE)[1]
plan <- jsonlite::read_json(file.path(folder, "plan.json"), TRUE, simplifyDataFrame = FALSE)
labels_of <- function(case) strsplit(case$terms, " + ", fixed = TRUE)[[1]]

# The conditional logit. Its exact method takes no weights, so groups are repeated.

exact_fit <- function(d, terms) {
  copies <- d[rep(seq_len(nrow(d)), d$w), ]
  copies$set <- 10 * copies$g + sequence(d$w)
  formula <- reformulate(c(terms, "offset(o)", "strata(set)"), "y")
  clogit(formula, copies, method = "exact", eps = 1e-12, toler.chol = 1e-13)
}

# Nor has it robust errors, so each group's score comes from Howard's recursion.
group_scores <- function(d, X, b) {
  one <- function(eta, y) {
    sums <- c(1, numeric(sum(y)))
    for (odds in exp(eta)) sums <- sums + c(0, head(sums, -1)) * odds
    sum(eta * y) - log(tail(sums, 1))
  }
  every <- function(b) mapply(one, split(c(X %*% b) + d$o, d$g), split(d$y, d$g))
  numDeriv::jacobian(every, b) * d$w[!duplicated(d$g)]
}

conditional <- function(case, d) {
  terms <- labels_of(case)
  d <- d[ave(d$y, d$g, FUN = var) > 0 & ave(d$y, d$g, FUN = length) > 1, ]
  m <- exact_fit(d, terms)
  scores <- group_scores(d, model.matrix(reformulate(terms), d)[, -1, drop = FALSE], coef(m))
  robust <- function(by) sqrt(colSums((rowsum(scores, by[!duplicated(d$g)]) %*% vcov(m))^2))
  if (all(rowsum(d$y, d$g) == 1)) { # Breslow's likelihood is then exact, and has robust errors
    formula <- reformulate(c(terms, "offset(o)", "strata(g)", "cluster(region)"), "y")
    breslow <- clogit(formula, d, weights = w, method = "breslow")
    stopifnot(all.equal(sqrt(diag(vcov(breslow))), robust(d$region), 1e-6, check.names = FALSE))
  }
  G <- length(unique(d$region))
  list(
    names = I(names(coef(m))), params = I(coef(m)), bse = I(sqrt(diag(vcov(m)))),
    robust = I(robust(d$g)), clustered = I(robust(d$region) * sqrt(G / (G - 1))),
    llnull = m$loglik[1], llf = m$loglik[2],
    nobs = nrow(d), n_groups = length(unique(d$g)),
    last_term = 2 * (m$loglik[2] - tail(exact_fit(d, head(terms, -1))$loglik, 1))
  )
}

# The random intercept. lme4's optimiser stops early, so Newton's method finishes on its deviance.

descend <- function(f, start, root) {
  g <- function(u) f(c(start + root %*% u))
  u <- numeric(ncol(root))
  hessian <- function() numDeriv::hessian(function(v) g(u + v), 0 * u, method.args = list(eps = 0.2, r = 2))
  for (step in 1:4) u <- u - solve(hessian(), numDeriv::grad(function(v) g(u + v), 0 * u, method.args = list(eps = 0.05, r = 2)))
  list(b = c(start + root %*% u), deviance = g(u), V = 2 * root %*% solve(hessian(), t(root)))
}

# In Laplace's approximation lme4 takes the expected curvature, and glmmTMB the observed one.
observed_laplace <- function(formula, d, family) {
  objective <- glmmTMB(formula, d, family)$obj
  list(
    deviance = function(b) 2 * c(objective$fn(c(b[-1], log(abs(b[1]))))),
    effects = function() unname(objective$env$last.par[objective$env$random])
  )
}

mixed_fit <- function(case, d, terms, nodes) {
  family <- if (case$link == "log") poisson() else binomial(case$link)
  response <- if (is.null(case$trials)) "y" else paste0("cbind(y, ", case$trials, " - y)")
  formula <- reformulate(c(terms, "offset(o)", "(1 | g)"), response)
  control <- glmerControl("bobyqa", tolPwrss = 1e-13, calc.derivs = FALSE)
  m <- glmer(formula, d, family, nAGQ = nodes, control = control)
  f <- glmer(formula, d, family, nAGQ = nodes, control = control, devFunOnly = TRUE)
  effects <- function() best$b[1] * environment(f)$pp$u(1)
  if (nodes == 1 && case$link %in% c("probit", "cloglog")) {
    observed <- observed_laplace(formula, d, family)
    f <- observed$deviance
    effects <- observed$effects
  }
  start <- c(getME(m, "theta"), fixef(m))
  root <- t(chol(as.matrix(bdiag(0.1 * start[1]^2, vcov(m)))))
  plain <- glm(reformulate(c(terms, "offset(o)"), response), family, d, epsilon = 1e-13)
  # With several nodes, lme4 leaves the saturated model's log-likelihood out of the deviance.
  constant <- if (nodes > 1) c(logLik(plain)) + deviance(plain) / 2 else 0
  best <- descend(f, start, root)
  f(best$b)
  c(best, list(
    f = f, names = names(fixef(m)), llf = constant - best$deviance / 2, plain = c(logLik(plain)),
    effects = effects()
  ))
}

sd_interval <- function(m) {
  along <- m$V[, 1] / m$V[1, 1]
  root <- rbind(0, t(chol(m$V[-1, -1])))
  excess <- function(sd) {
    descend(m$f, m$b + (sd - m$b[1]) * along, root)$deviance - m$deviance - qchisq(0.95, 1)
  }
  ends <- list(m$b[1] * c(0.1, 1), m$b[1] + c(0, 4) * sqrt(m$V[1, 1]))
  sapply(ends, function(range) uniroot(excess, range, tol = 1e-7)$root)
}

mixed <- function(case, d) {
  terms <- labels_of(case)
  lapply(c(adaptive = case$nodes, laplace = 1), function(nodes) {
    m <- mixed_fit(case, d, terms, nodes)
    list(
      names = m$names, params = m$b[-1], bse = sqrt(diag(m$V))[-1], sd = m$b[1], llf = m$llf,
      group_test = 2 * (m$llf - m$plain), effects = head(m$effects, 5), sd_interval = sd_interval(m),
      last_term = 2 * (m$llf - mixed_fit(case, d, head(terms, -1), nodes)$llf)
    )
  })
}

reference <- function(case, name) {
  message(name)
  d <- read.csv(file.path(folder, paste0(name, ".csv")), stringsAsFactors = TRUE)
  d$o <- if (is.null(case$offset)) 0 else d[[case$offset]]
  if (is.null(case$weights)) d$w <- 1
  if (is.null(case$link)) conditional(case, d) else mixed(case, d)
}

values <- Map(reference, plan, names(plan))
lines <- sapply(values, jsonlite::toJSON, digits = I(10), auto_unbox = TRUE)
writeLines(c("{", paste0('"', names(values), '": ', lines, collapse = ",\n"), "}"), commandArgs(TRUE)[2])

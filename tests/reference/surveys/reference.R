# R's side of cases.py. Run through generate.py: Rscript reference.R <folder> <output>

packages <- c("jsonlite", "marginaleffects", "mice", "mitml", "numDeriv", "ordinal", "sandwich", "survey")
for (package in packages) suppressMessages(loadNamespace(package))
options(warn = 1)
folder <- commandArgs(TRUE)[1]
plan <- jsonlite::read_json(file.path(folder, "plan.json"), TRUE, simplifyDataFrame = FALSE)
table_of <- function(name) read.csv(file.path(folder, paste0(name, ".csv")), stringsAsFactors = TRUE)
errors <- function(V) unname(sqrt(diag(V)))
family_of <- function(name, link) {
  switch(name, gaussian = gaussian, gamma = Gamma, binomial = quasibinomial, quasipoisson)(link)
}

# R's errors use the weights of the step before last, so a fit restarts until it stands still.
settled <- function(fit) {
  m <- fit(NULL)
  for (restart in 1:15) m <- fit(coef(m))
  m
}

# Surveys.

design_of <- function(case) {
  column <- function(option) if (!is.null(case$options[[option]])) reformulate(case$options[[option]])
  ids <- if (is.null(column("cluster"))) ~1 else column("cluster")
  d <- table_of(case$data)
  design <- survey::svydesign(ids, strata = column("strata"), weights = column("weights"), data = d, nest = TRUE)
  if (is.null(column("subpop"))) design else design[d[[case$options$subpop]] == "True", ]
}

# svyolr stops early, so this is clm's fit, with the design's variance of the total of its scores.
ordinal_survey <- function(case, design) {
  formula <- as.formula(case$formula)
  design <- design[complete.cases(design$variables[all.vars(formula)]), ]
  d <- transform(design$variables, w = weights(design) / mean(weights(design)))
  d$y <- factor(d[[all.vars(formula)[1]]])
  m <- ordinal::clm(update(formula, y ~ .), data = d, weights = w, gradTol = 1e-10)
  order <- c(names(m$beta), names(m$alpha))
  X <- model.matrix(formula, d)[, -1]
  row_ll <- function(b) {
    eta <- c(X %*% b[seq_len(ncol(X))])
    cuts <- c(-Inf, b[-seq_len(ncol(X))], Inf)
    log(plogis(cuts[as.integer(d$y) + 1] - eta) - plogis(cuts[as.integer(d$y)] - eta))
  }
  influences <- numDeriv::jacobian(row_ll, coef(m)[order]) %*% vcov(m)[order, order]
  totals <- survey::svytotal(influences / mean(weights(design)), design)
  list(params = unname(coef(m)[order]), bse = errors(vcov(totals)))
}

svyglm_of <- function(case) {
  design <- design_of(case)
  family <- family_of(case$family, case$link)
  settled(function(start) suppressWarnings(do.call(
    survey::svyglm, list(as.formula(case$formula), design, family = family, start = start)
  )))
}

survey_reference <- function(case) {
  options(survey.lonely.psu = if (is.null(case$options$lonely)) "fail" else "adjust")
  if (case$family == "ordinal") return(ordinal_survey(case, design_of(case)))
  m <- svyglm_of(case)
  list(params = unname(coef(m)), bse = errors(vcov(m)))
}

figures <- function(frame) list(estimate = frame$estimate, std_error = frame$std.error)

survey_estimates <- function(m) {
  d <- transform(m$survey.design$variables, w = weights(m$survey.design))
  of <- function(f, ...) figures(f(m, ..., newdata = d, wts = "w", numderiv = "richardson"))
  test <- survey::regTermTest(m, ~race, df = survey::degf(m$survey.design))
  left <- test$ddf - test$df + 1 # Stata's adjustment, which regTermTest does not make
  adjusted <- test$Ftest * left / test$ddf
  list(
    risks = of(marginaleffects::avg_predictions, variables = "race"),
    difference = of(marginaleffects::avg_comparisons, variables = "sex"),
    race = c(adjusted, left, pf(adjusted, test$df, left, lower.tail = FALSE))
  )
}

# Clustered HC2 and HC3.

# vcovCL's own form for a glm holds only if the working weights are constant within each cluster.
# The working linear model has no weights, and its HC3 leaves out one cluster at a time.
working_model <- function(m) {
  root <- sqrt(weights(m, "working"))
  lm(I(root * (m$linear.predictors + residuals(m, "working"))) ~ 0 + I(root * model.matrix(m)))
}

clustered_reference <- function(case) {
  d <- table_of(case$data)
  if (is.null(case$options$weights)) d$w <- 1
  family <- family_of(case$family, case$link)
  m <- settled(function(start) glm(as.formula(case$formula), family, d, weights = w, start = start))
  cluster <- d[[case$options$cluster]]
  of <- function(m) lapply(c(HC2 = "HC2", HC3 = "HC3"), function(type) errors(sandwich::vcovCL(m, cluster, type)))
  spreads <- tapply(weights(m, "working"), cluster, function(w) max(w) / min(w) - 1)
  c(list(working = of(working_model(m))), if (max(spreads) < 1e-12) list(direct = of(m)))
}

# Imputations.

pooled_reference <- function(formula, family) {
  copies <- split(table_of("imputed"), ~copy)
  fit_all <- function(formula) lapply(copies, function(d) {
    settled(function(start) do.call(glm, list(formula, family, d, start = start)))
  })
  fits <- fit_all(as.formula(formula))
  pooled <- mice::pool(mice::as.mira(fits))
  d1 <- function(smaller) {
    unname(mice::D1(mice::as.mira(fits), mice::as.mira(fit_all(update(as.formula(formula), smaller))))$result[1, 1:4])
  }
  rubin <- function(f, ...) {
    frames <- Map(function(m, d) f(m, ..., newdata = d, numderiv = "richardson"), fits, copies)
    rows <- sapply(seq_len(nrow(frames[[1]])), function(row) {
      each <- function(name) sapply(frames, function(frame) frame[[name]][row])
      own <- mice::pool.scalar(each("estimate"), each("std.error")^2, nobs(fits[[1]]), fits[[1]]$rank)
      c(own$qbar, sqrt(own$t), 2 * pt(-abs(own$qbar) / sqrt(own$t), own$df))
    })
    list(estimate = I(rows[1, ]), std_error = I(rows[2, ]), p_value = I(rows[3, ]))
  }
  list(
    table = c(
      pooled$pooled[c("estimate", "df", "fmi")],
      list(std_error = sqrt(pooled$pooled$t), statistic = summary(pooled)$statistic, p_value = summary(pooled)$p.value)
    ),
    race = d1(. ~ . - race),
    overall = d1(. ~ 1),
    margins = rubin(marginaleffects::avg_predictions, variables = "race", type = "response"),
    log_ratio = rubin(marginaleffects::avg_comparisons, variables = "smoke", comparison = "lnratioavg")
  )
}

values <- list(
  versions = sapply(packages, function(p) as.character(packageVersion(p)), simplify = FALSE),
  surveys = lapply(plan$surveys, survey_reference),
  estimates = survey_estimates(svyglm_of(plan$surveys[["health"]])),
  clustered = lapply(plan$clustered, clustered_reference),
  pooled = Map(pooled_reference, plan$pooled, names(plan$pooled))
)
jsonlite::write_json(values, commandArgs(TRUE)[2], digits = I(11), auto_unbox = TRUE, pretty = TRUE)

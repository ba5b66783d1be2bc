# R's side of cases.py. Run through generate.py: Rscript reference.R <folder> <output>

packages <- c("car", "emmeans", "jsonlite", "marginaleffects", "MASS", "numDeriv", "sandwich")
for (package in packages) suppressMessages(loadNamespace(package))
library(marginaleffects)
library(splines)
options(warn = 1, marginaleffects_safe = FALSE)

table_of <- function(name) {
  read.csv(
    file.path(commandArgs(TRUE)[1], paste0(name, ".csv")), na.strings = "", stringsAsFactors = TRUE
  )
}

# Fitting ------------------------------------------------------------------------------------------

# glm.fit, restarted from its own answer until that stops moving, so that its weights and errors are
# those at the solution. Its epsilon only bounds the change in deviance.
settled <- function(x, y, ..., start = NULL, etastart = NULL, mustart = NULL, control = NULL) {
  fit <- suppressWarnings(glm.fit(x, y, ..., start = start, etastart = etastart, mustart = mustart))
  for (restart in 1:1000) {
    eta <- fit$linear.predictors
    fit <- suppressWarnings(glm.fit(x, y, ..., start = coef(fit))) # about fractional weights
    if (max(abs(fit$linear.predictors - eta)) <= 1e-12 * max(abs(eta))) return(fit)
  }
  stop("the fit does not settle")
}

# The cases that follow are of this model, with these rows, covariance, df and averaging weights.
use <- function(name, m, d, V = vcov(m), df = Inf, wts = FALSE) {
  # marginaleffects evaluates the call's formula on changed rows, and would place new knots there.
  m$call$formula <- terms(m)
  now <<- list(name = name, m = m, d = d, V = V, df = df, wts = wts)
}

row_weights <- function() if (isFALSE(now$wts)) rep(1, nrow(now$d)) else now$d[[now$wts]]

# Bessel's correction counts the rows, whatever their weights, as with Stata's analytic weights.
sd_of <- function(name) {
  n <- nrow(now$d)
  sqrt(cov.wt(now$d[name], row_weights(), method = "ML")$cov[1] * n / (n - 1))
}

values <- list(
  versions = lapply(setNames(nm = c("base", packages)), \(p) format(packageVersion(p)))
)
case <- function(what, value) {
  key <- paste0(now$name, "/", what)
  values[[key]] <<- withCallingHandlers(
    value, warning = \(w) message("in ", key), error = \(e) message("in ", key)
  )
}

# marginaleffects ----------------------------------------------------------------------------------

# Its default forward differences give errors to a few digits only. Each step here is a share of
# the coefficient, however small that is, and wide enough to keep rounding out of a slope's error.
RICHARDSON <- list("richardson", d = 1e-2, zero_tol = 1e-12)
averaged <- function(f, ..., newdata = now$d, wts = now$wts) {
  fixed <- list(newdata = newdata, vcov = now$V, df = now$df, wts = wts, numderiv = RICHARDSON)
  do.call(f, c(list(now$m, ...), fixed))
}

# The figures under irls's names, after the `labels`, by which the rows are sorted.
figures <- function(x, labels = NULL, adjust = "none") {
  x <- as.data.frame(x)
  x$variable <- x$term
  if (length(labels)) x <- x[do.call(order, unname(x[labels])), ]
  if (adjust != "none") { # as in emmeans, the bounds are Bonferroni's under either method
    reach <- qt(1 - 0.025 / nrow(x), now$df) * x$std.error
    x <- transform(x, conf.low = estimate - reach, conf.high = estimate + reach)
  }
  data.frame(
    x[labels], estimate = x$estimate, std_error = x$std.error, statistic = x$statistic,
    p_value = p.adjust(x$p.value, adjust), conf_low = x$conf.low, conf_high = x$conf.high
  )
}

# The bounds are the delta method's on the link scale, carried back.
means <- function(labels, ...) {
  x <- figures(averaged(avg_predictions, type = "response", by = labels %||% TRUE, ...), labels)
  link <- family(now$m)
  eta <- link$linkfun(x$estimate)
  reach <- qt(0.975, now$df) * x$std_error / link$mu.eta(eta)
  transform(x, conf_low = link$linkinv(eta - reach), conf_high = link$linkinv(eta + reach))
}

linear <- function(name) figures(averaged(avg_predictions, variables = name, type = "link"), name)

compared_means <- function(..., adjust = "none") {
  figures(averaged(avg_predictions, type = "response", ...), adjust = adjust)
}

# `eps` is the step of a central difference, whose default of 1e-4 of the range is too coarse.
slopes_of <- function(variables, labels = "variable", ..., adjust = "none") {
  figures(averaged(avg_slopes, variables = variables, eps = 1e-4, ...), labels, adjust)
}

# avg_slopes fails on elasticities with weights, so the rows' own are averaged here.
elasticities <- function(variables) {
  average <- function(x) {
    means <- tapply(x$estimate, x$term, weighted.mean, row_weights())
    data.frame(term = names(means), estimate = as.vector(means))
  }
  x <- averaged(
    slopes, variables = variables, slope = "eyex", eps = 1e-4, hypothesis = average, wts = FALSE
  )
  figures(x, "variable")
}

changes <- function(variables, labels = NULL, ..., adjust = "none") {
  figures(averaged(avg_comparisons, variables = variables, ...), labels, adjust)
}

exponentiated <- function(x) {
  shown <- c("estimate", "conf_low", "conf_high")
  replace(x, shown, exp(x[shown]))
}
risk_ratios <- function(...) exponentiated(changes(..., comparison = "lnratioavg"))
odds_ratios <- function(...) exponentiated(changes(..., comparison = "lnoravg"))

forward <- function(step) function(x) data.frame(lo = x, hi = x + step)
set_to <- function(...) datagrid(model = now$m, newdata = now$d, ..., grid_type = "counterfactual")

# Each later row less each earlier one, in irls's order.
pairs_of <- function(n) apply(combn(n, 2), 2, \(pair) replace(numeric(n), pair, c(-1, 1)))

# emmeans and car ----------------------------------------------------------------------------------

grid_of <- function(specs, by = NULL, ...) {
  suppressMessages(
    emmeans::emmeans(now$m, specs, by, data = now$d, vcov. = now$V, df = now$df, ...)
  )
}

ratio_figures <- function(contrasts, labels = NULL) {
  x <- as.data.frame(summary(contrasts, infer = TRUE, adjust = "none"))
  bounds <- exp(x[grep("CL$", names(x))])
  data.frame(
    x[labels], estimate = exp(x$estimate), p_value = x$p.value, conf_low = bounds[[1]],
    conf_high = bounds[[2]]
  )
}

# Each value of `name` against its first.
against_first <- function(name, by = NULL, ...) {
  ratio_figures(emmeans::contrast(grid_of(name, by, ...), "trt.vs.ctrl"), by)
}

later_less_earlier <- function(levels, ...) as.data.frame(pairs_of(length(levels)))
every_pair <- function(name, by = NULL) {
  ratio_figures(emmeans::contrast(grid_of(name, by), later_less_earlier), by)
}

between_strata <- function(name, by, method) {
  within <- emmeans::contrast(grid_of(name, by), "trt.vs.ctrl")
  ratio_figures(emmeans::contrast(within, method, by = NULL))
}

# `...` gives short names to the coefficients in `expression`.
delta <- function(expression, ...) {
  names <- c(...)
  V <- now$V[names, names, drop = FALSE]
  x <- car::deltaMethod(setNames(coef(now$m)[names], names(names)), expression, vcov. = V)
  reach <- qt(0.975, now$df) * x$SE
  data.frame(
    estimate = x$Estimate, std_error = x$SE, p_value = 2 * pt(-abs(x$Estimate / x$SE), now$df),
    conf_low = x$Estimate - reach, conf_high = x$Estimate + reach
  )
}

# That the coefficients whose names match are all zero.
wald <- function(pattern) {
  names <- grep(pattern, names(coef(now$m)))
  test <- if (is.finite(now$df)) "F" else "Chisq"
  R <- diag(length(coef(now$m)))[names, ]
  x <- car::linearHypothesis(now$m, R, vcov. = now$V, test = test, error.df = now$df)
  lapply(list(df = x$Df[2], statistic = x[[test]][2], p_value = x[2, ncol(x)]), jsonlite::unbox)
}

# Logit: low birth weight --------------------------------------------------------------------------

on_births <- function() {
  case("overall", means(NULL))
  case("risks", means("smoke", variables = "smoke"))
  case("risks by", means(c("smoke", "race"), variables = "smoke"))
  case("risks at", means(c("smoke", "lwt"), variables = list(smoke = 0:1, lwt = c(100, 150))))
  case("linear", linear("race"))
  case("pairwise", compared_means(variables = "race", hypothesis = pairs_of(3), adjust = "holm"))
  case("slopes", slopes_of(c("age", "lwt", "race", "smoke")))
  case("slopes by", slopes_of("lwt", "smoke", by = "smoke"))
  case("step", changes(list(lwt = forward(10))))
  case("sd", changes(list(lwt = forward(sd_of("lwt")))))
  case("ratio", risk_ratios(c("race", "smoke"), "variable"))
  case("odds ratio", odds_ratios("smoke"))
  case("elasticity", elasticities(c("age", "lwt")))
  case("strata", against_first("smoke", "race"))
}

births <- transform(table_of("birthwt"), race = factor(race))
formula <- low ~ smoke * race + ns(lwt, 3) + age
use("logit", glm(formula, binomial, births, method = settled), births)
on_births()
case("other rows", means("smoke", variables = "smoke", newdata = subset(births, age > 25)))
both_ways <- rbind(transform(births, smoke = 0), transform(births, smoke = 1))
case("by another column", means(c("smoke", "ui"), newdata = both_ways))
case(
  "reference", compared_means(variables = "race", hypothesis = ~reference, adjust = "bonferroni")
)
case("expressions", rbind(
  compared_means(variables = "smoke", hypothesis = "b2 / b1 = 0"),
  compared_means(variables = "smoke", hypothesis = "1 / (b2 - b1) = 0")
))
case("on the exposed", changes("smoke", newdata = subset(births, smoke == 1)))
case("pair", changes(list(lwt = c(110, 160)), conf_level = 0.9))
case("unit ratio", risk_ratios(list(age = forward(1))))
case(
  "ratios of ratios", risk_ratios("smoke", by = "race", hypothesis = pairs_of(3), adjust = "holm")
)
case(
  "difference of ratios",
  changes("smoke", by = "race", comparison = "ratioavg", hypothesis = "b2 - b1 = 0")
)
case("every pair", every_pair("race", "smoke"))
case("between strata", between_strata("smoke", "race", later_less_earlier))
case("curve", against_first("lwt", at = list(lwt = c(120, 90, 150, 260))))
RERI <- "exp(a + b + ab) - exp(a) - exp(b) + 1"
case("reri", delta(RERI, a = "smoke", b = "race2", ab = "smoke:race2"))
case("spline coefficients", delta("a - b", a = "ns(lwt, 3)1", b = "ns(lwt, 3)3"))
case("spline", wald("lwt"))
case("interaction", wald("smoke:race"))

m <- glm(formula, binomial, births, weights = w, method = settled)
use("weighted", m, births, sandwich::vcovHC(m, "HC0"), wts = "w")
on_births()
case("variable", wald("race"))

copies <- births[rep(seq_len(nrow(births)), births$copies), ]
use("copies", glm(formula, binomial, copies, method = settled), copies)
on_births()

# Logit: death after quitting smoking, with a spline in an interaction -----------------------------

nhefs <- transform(table_of("nhefs"), exercise = factor(exercise))
nhefs <- nhefs[c("death", "qsmk", "sex", "wt71", "age", "exercise")]
m <- glm(
  death ~ qsmk * (sex + ns(wt71, 3)) + age + I(age^2) + exercise, binomial, nhefs, method = settled
)
use("curve", m, nhefs, sandwich::vcovHC(m, "HC1"))
case("risks", means(c("qsmk", "sex"), variables = list(qsmk = 0:1, sex = 0:1)))
case("dose", means("wt71", variables = list(wt71 = c(50, 70, 110))))
case("ratio", risk_ratios("qsmk"))
case("odds ratio of a pair", odds_ratios(list(wt71 = c(60, 90))))
case("slopes", slopes_of(c("age", "wt71")))
case("curves", against_first("wt71", "qsmk", at = list(wt71 = c(70, 50, 100))))
case("strata", against_first("qsmk", c("wt71", "sex"), at = list(wt71 = c(60, 90))))
case("at the mean", against_first("qsmk", "sex"))
case("square", against_first("age", at = list(age = c(50, 30, 70))))
case("reri", delta(RERI, a = "qsmk", b = "sex", ab = "qsmk:sex"))
case("interaction", wald("qsmk:ns"))

# Probit: women's work -----------------------------------------------------------------------------

# The counts are made doubles, so that datagrid does not round their means.
mroz <- transform(table_of("Mroz"), k5 = as.double(k5), age = as.double(age))
m <- glm(lfp ~ wc * hc + k5 + age * inc + I(age^2), binomial("probit"), mroz, method = settled)
use("probit", m, mroz, sandwich::vcovHC(m, "HC3"))
colleges <- list(wc = c("no", "yes"), hc = c("no", "yes"))
case("risks", means(c("wc", "hc"), variables = colleges))
case(
  "second difference",
  compared_means(variables = colleges, by = c("wc", "hc"), hypothesis = "(b4 - b2) - (b3 - b1) = 0")
)
case(
  "second difference of effects",
  changes("wc", newdata = set_to(hc = colleges$hc), by = "hc", hypothesis = ~pairwise)
)
case("slopes", slopes_of(c("age", "inc", "k5", "wc"), adjust = "holm"))
case("slopes at", slopes_of("inc", "age", newdata = set_to(age = c(35, 45, 55)), by = "age"))
case(
  "at the mean", slopes_of(c("age", "inc"), newdata = datagrid(model = m, k5 = mean, age = mean))
)
case("step down", changes(list(age = forward(-5))))
case("sd", changes(list(age = forward(sd_of("age")), inc = forward(sd_of("inc"))), "variable"))
case("odds ratio", odds_ratios("wc", "hc", by = "hc"))
case("turning point", delta("-(a + 20 * b) / (2 * c)", a = "age", b = "age:inc", c = "I(age^2)"))
case("terms", wald("age"))

# Poisson with an offset, clustered: seizures ------------------------------------------------------

epil <- table_of("epil")
m <- glm(y ~ trt * log(age) + period + offset(exposure), poisson, epil, method = settled)
use(
  "poisson", m, epil, sandwich::vcovCL(m, epil$subject, type = "HC1"),
  length(unique(epil$subject)) - 1
)
case("counts", means("trt", variables = "trt"))
case("linear", linear("trt"))
case("other rows", means("trt", variables = "trt", newdata = subset(epil, base > 20)))
case("slopes", slopes_of(c("age", "period", "trt")))
case("ratio", risk_ratios("trt"))
case("elasticity", slopes_of("age", "trt", by = "trt", slope = "eyex"))
case("strata", against_first("trt", "age", at = list(age = c(20, 35))))
case("percent", delta("100 * (exp(a) - 1)", a = "period"))
case("terms", wald("trt"))

# Negative binomial: days absent from school -------------------------------------------------------

quine <- table_of("quine")
control <- glm.control(epsilon = 1e-11, maxit = 200)
use(
  "negbin", MASS::glm.nb(Days ~ Eth * Age + Sex, quine, method = "settled", control = control),
  quine
)
case("counts", means(c("Age", "Eth"), variables = "Age"))
case("pairwise", compared_means(variables = "Age", hypothesis = pairs_of(4), adjust = "holm"))
case("contrasts", changes(c("Age", "Eth", "Sex"), "variable"))
case("ratio", risk_ratios("Eth"))
case("every pair", every_pair("Age", "Eth"))
case("against the first stratum", between_strata("Eth", "Age", "trt.vs.ctrl"))
case("interaction", wald("EthN:Age"))

# Gamma: incomes of occupations --------------------------------------------------------------------

# marginaleffects gives wrong comparisons if a column is called `type`, so here that one is `kind`.
jobs <- transform(subset(table_of("Prestige"), !is.na(type)), kind = type, type = NULL)
m <- glm(
  income ~ kind * education + bs(women, df = 4), Gamma("log"), jobs, weights = w, method = settled
)
use("gamma", m, jobs, df = df.residual(m), wts = "w")
case("means", means("kind", variables = "kind"))
case("groups", compared_means(by = "kind", hypothesis = ~reference))
case("slopes", slopes_of(c("education", "kind", "women")))
case("ratio", risk_ratios(list(education = forward(2))))
case("elasticity", elasticities(c("education", "women")))
case("strata", against_first("education", "kind", at = list(education = 10:11)))
case("curve", against_first("women", at = list(women = c(30, 5, 80))))
case("spline", wald("women"))

m <- glm(income ~ kind + education, Gamma, jobs, method = settled)
use("inverse", m, jobs, df = df.residual(m))
case("means", means("kind"))
case("slopes", slopes_of("education"))

# Binomial counts, clustered: disease in herds -----------------------------------------------------

cbpp <- transform(table_of("cbpp"), period = factor(period))
m <- glm(cbind(incidence, size - incidence) ~ period, binomial, cbpp, method = settled)
use(
  "trials", m, cbpp, sandwich::vcovCL(m, cbpp$herd, type = "HC1"), length(unique(cbpp$herd)) - 1,
  "size"
)
case("overall", means(NULL))
case("risks", means("period", variables = "period"))
case("ratio", risk_ratios("period"))
case("every pair", every_pair("period"))
case("factor", wald("period"))

# Output: one line a case --------------------------------------------------------------------------

json <- function(x) jsonlite::toJSON(as.list(x), digits = I(12), na = "null")
lines <- sprintf('"%s":%s', names(values), gsub('"kind"', '"type"', sapply(values, json)))
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), commandArgs(TRUE)[2])

# GEE by geepack. Run by generate.py, with a folder of tables and the output.
library(geepack)
paths <- commandArgs(TRUE)
control <- geese.control(epsilon = 1e-12, maxit = 200)

values_of <- function(case, d) {
  family <- get(sub("gamma", "Gamma", case$family))(case$link)
  formula <- as.formula(case$formula)
  d$id <- match(d[[case$cluster]], unique(d[[case$cluster]]))
  d$w <- if (is.null(case$trials)) 1 else d[[case$trials]]
  if (!is.null(case$trials)) d[[all.vars(formula)[1]]] <- d[[all.vars(formula)[1]]] / d$w
  gee <- function(...) do.call(geeglm, list(formula, family, d, weights = d$w, id = d$id, control = control, ...))
  fit <- independent <- gee(corstr = "independence")
  own_alpha <- NULL
  if (case$peer == "geepack") {
    fit <- gee(corstr = "exchangeable")
    alpha <- fit$geese$alpha
  } else {  # α by its definition in docs/groups.md, and geepack's solution at that α
    pairs <- do.call(cbind, lapply(split(seq_len(nrow(d)), d$id), function(i) if (length(i) > 1) combn(i, 2)))
    lags <- rep(1, ncol(pairs))
    used <- lags == 1
    if (!is.null(case$time)) {
      own_alpha <- unname(gee(corstr = "ar1", waves = d[[case$time]])$geese$alpha)
      lags <- d[[case$time]][pairs[2, ]] - d[[case$time]][pairs[1, ]]
      used <- pairs[2, ] - pairs[1, ] == 1
      if (mean(lags[used] == 1) > 0.5) used <- lags == 1
    }
    for (step in 1:40) {
      mu <- c(fitted(fit))
      r <- (fit$y - mu) * sqrt(d$w / family$variance(mu))
      product <- mean((r[pairs[1, ]] * r[pairs[2, ]])[used]) / mean(r^2)
      alpha <- uniroot(function(a) mean(a^lags[used]) - product, c(0, 1), tol = 1e-14)$root
      fit <- gee(corstr = "fixed", zcor = alpha^lags)
    }
  }
  # QIC() divides its trace, CIC, by the dispersion of the independent fit, and not the deviance.
  criteria <- QIC(fit)
  deviance <- sum(family$dev.resids(fit$y, c(fitted(fit)), d$w))
  list(params = as.list(coef(fit)), bse = sqrt(diag(fit$geese$vbeta)), alpha = unname(alpha),
       qic = deviance + 2 * criteria[["CIC"]] * unname(independent$geese$gamma),
       geepack_qic = criteria[["QIC"]], geepack_ar1 = own_alpha)
}

plan <- jsonlite::read_json(file.path(paths[1], "plan.json"))
values <- Map(function(name, case) {
  values_of(case, read.csv(file.path(paths[1], paste0(name, ".csv"))))
}, names(plan), plan)
jsonlite::write_json(values, paths[2], digits = NA, auto_unbox = TRUE, null = "null", pretty = TRUE)

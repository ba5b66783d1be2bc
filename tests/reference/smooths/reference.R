# Smooths by mgcv. Run by generate.py, with a folder of tables and the output.
suppressMessages(library(mgcv))
paths <- commandArgs(TRUE)

one <- function(name, case) {
  d <- read.csv(file.path(paths[1], paste0(name, ".csv")), stringsAsFactors = TRUE)
  if (!is.null(d$Chick)) d$Chick <- factor(d$Chick)
  text <- if (is.null(case$in_r)) case$formula else case$in_r
  formula <- as.formula(gsub("\\bs\\(([^)']*)\\)", "s(\\1, bs='cr')", text))
  make <- switch(case$family, gamma = Gamma, negative_binomial = function() negbin(case$theta),
                 get(case$family))
  family <- if (is.null(case$link)) make() else make(case$link)
  control <- gam.control(epsilon = 1e-10, newton = list(conv.tol = 1e-10), scale.est = "pearson")
  fit <- gam(formula, family, d, method = "REML", control = control)
  rows <- unique(round(seq(1, nrow(d), length.out = 40)))
  found <- predict(fit, d[rows, ], "response", se.fit = TRUE)
  smooths <- summary(fit)$s.table
  list(rows = rows - 1, mean = c(found$fit), error = c(found$se.fit),
       edf = as.list(setNames(smooths[, "edf"], rownames(smooths))), p = I(unname(smooths[, 4])))
}

plan <- jsonlite::read_json(file.path(paths[1], "plan.json"))
jsonlite::write_json(Map(one, names(plan), plan), paths[2], digits = 10, auto_unbox = TRUE)

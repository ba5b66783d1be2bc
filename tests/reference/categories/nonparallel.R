# Partial proportional odds by ordinal::clm and clmm2. From the repository's root:
#   Rscript tests/reference/categories/nonparallel.R
library(ordinal)
data(housing, package = "MASS")
data(soup, package = "ordinal")
data(wine, package = "ordinal")

exact <- clm.control(gradTol = 1e-11, relTol = 1e-11)
fits <- list(
  wine = clm(rating ~ temp, nominal = ~contact, data = wine, control = exact),
  housing = clm(Sat ~ Infl + Cont, nominal = ~Type, data = housing, weights = Freq, control = exact),
  housing_cloglog = clm(Sat ~ 1, nominal = ~ Infl * Cont + Type, data = housing, weights = Freq,
                        link = "cloglog", control = exact),
  soup_probit = clm(SURENESS ~ GENDER + offset(as.numeric(DAY == "2")), nominal = ~PROD, data = soup,
                    link = "probit", control = exact),
  soup_number = clm(SURENESS ~ PROD, nominal = ~EASY, control = exact,
                    data = transform(soup, EASY = as.numeric(as.character(EASY))))
)
values <- lapply(fits, function(fit) list(
  params = as.list(coef(fit)),
  bse = as.list(sqrt(diag(vcov(fit)))),
  llf = fit$logLik,
  observed = head(unname(fitted(fit)), 10)
))
mixed <- clmm2(rating ~ temp, nominal = ~contact, random = judge, data = wine, nAGQ = 25, Hess = TRUE,
               control = clmm2.control(grtol = 1e-7, gradTol = 1e-6))
values$wine_mixed <- list(params = as.list(coef(mixed)), bse = as.list(sqrt(diag(vcov(mixed)))),
                          sd = unname(mixed$stDev), llf = mixed$logLik)
jsonlite::write_json(values, "tests/reference/categories/nonparallel.json",
                     digits = NA, auto_unbox = TRUE, pretty = TRUE)

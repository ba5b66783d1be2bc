# Prints the numbers that tests/test_examples.py expects.
library(marginaleffects)
library(splines)
tight <- glm.control(epsilon = 1e-14)
show <- function(x) print(as.data.frame(x)[c("estimate", "conf.low", "conf.high")], digits = 4)

births <- transform(MASS::birthwt, race = factor(race))
births$tertile <- cut(births$lwt, quantile(births$lwt, 0:3 / 3), include.lowest = TRUE, ordered_result = TRUE)
logit <- function(formula) glm(formula, binomial, births, control = tight)
fit <- logit(low ~ smoke + race + ht + age + ns(lwt, 3))
for (m in list(logit(low ~ smoke), fit)) {
  print(c(exp(c(coef(m)["smoke"], confint.default(m)["smoke", ])), p = coef(summary(m))["smoke", 4]))
}
show(avg_comparisons(fit, variables = "smoke", comparison = "lnratioavg", transform = exp))
crossed <- logit(low ~ smoke * race + ht + age + ns(lwt, 3))
show(avg_comparisons(crossed, variables = "smoke", by = "race", type = "link", transform = exp))
cells <- list(smoke = 0:1, race = c("1", "2"))
show(avg_predictions(crossed, variables = cells, type = "response", hypothesis = "(b4 - b3 - b2 + b1) / b1 = 0"))
print(coef(summary(logit(low ~ smoke + race + ht + age + tertile)))["tertile.L", 3]^2)

women <- transform(carData::Mroz, band = cut(age, c(29, 35, 40, 45, 50, 55, 60)))
probit <- glm(lfp ~ k5 * wc + k618 + band + hc + inc, binomial("probit"), women, control = tight)
second <- avg_predictions(probit, variables = list(k5 = 0:1, wc = c("no", "yes")), type = "response",
                          vcov = "HC1", hypothesis = "b4 - b3 - b2 + b1 = 0")
print(c(second$estimate, second$std.error))

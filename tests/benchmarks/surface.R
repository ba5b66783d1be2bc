# Time each line of R code on standard input, and print its best time in seconds, or Inf if one
# run takes longer than the limit. The arguments: a CSV file, two formulas, seconds, and the limit.
arguments <- commandArgs(trailingOnly = TRUE)
data <- data.table::fread(arguments[1], stringsAsFactors = TRUE, data.table = FALSE)
model <- as.formula(arguments[2])
fit <- glm(model, binomial, data)
smaller <- glm(as.formula(arguments[3]), binomial, data)
seconds <- as.numeric(arguments[4])
limit <- as.numeric(arguments[5])

drawn <- function(plot) {
  png(tempfile(), 640, 480)
  on.exit(dev.off())
  plot
}

now <- function() microbenchmark::get_nanotime() / 1e9

one_run <- function(code) {
  start <- now()
  setTimeLimit(elapsed = limit)
  on.exit(setTimeLimit())
  tryCatch(
    {
      suppressMessages(eval(code, globalenv()))
      now() - start
    },
    error = function(error) if (now() - start >= limit) Inf else stop(error)
  )
}

for (line in readLines("stdin")) {
  code <- str2lang(line)
  times <- one_run(code) # which also loads the packages, so a quick call runs again
  deadline <- now() + seconds
  while (min(times) < 5 && (length(times) < 3 || now() < deadline)) times <- c(times, one_run(code))
  cat(min(times), "\n")
}

# What runs inside R. Functions called through the bridge see these helpers.
bridge <- local({
  # Run one request, and report its value, its warnings and its error as data.
  answer <- function(request) {
    warnings <- character()
    keep <- function(condition) {
      warnings <<- c(warnings, conditionMessage(condition))
      tryInvokeRestart("muffleWarning")
    }
    outcome <- tryCatch(
      list(value = plain(withCallingHandlers(suppressPackageStartupMessages(run(request)), warning = keep))),
      error = function(condition) list(error = paste(conditionMessage(condition), collapse = "\n"))
    )
    c(outcome, list(warnings = unique(warnings)))
  }

  run <- function(request) {
    # One core for mclapply, since it forks.
    options(mc.cores = 1, ranger.num.threads = request$threads)
    called <- resolve(request$source)
    if (!is.null(request$seed)) set.seed(request$seed)
    invoke(called, c(request$args, request$options))
  }

  resolve <- function(source) {
    called <- eval(parse(text = source), new.env(parent = bridge))
    if (!is.function(called)) stop("'", source, "' is not a function")
    called
  }

  # As do.call, but by reference, so that messages and match.call() do not spell out whole matrices.
  invoke <- function(called, args) {
    references <- lapply(seq_along(args), function(i) call("[[", quote(args), i))
    eval(as.call(c(quote(called), setNames(references, names(args)))))
  }

  # Only vectors, matrices and lists of them travel back.
  plain <- function(value) {
    if (is.list(value)) return(lapply(Filter(Negate(is.language), unclass(value)), plain))
    if (is.factor(value)) return(as.character(value))
    if (inherits(value, "Matrix")) return(as.matrix(value))
    if (!is.null(value) && !is.atomic(value)) stop("a value of class ", class(value)[1], " cannot leave R")
    value
  }

  as_response <- function(y, kind) {
    switch(kind,
      binary = , multiclass = factor(as.vector(y)),
      survival = survival::Surv(y[, 1], y[, 2]),
      as.vector(y)
    )
  }

  statistic <- function(source, X, X_k, y, kind, options) {
    args <- c(list(X, X_k, as_response(y, kind)), options)
    # lars prints one piece of advice for each of a hundred fits.
    writeLines(unique(capture.output(W <- invoke(resolve(source), args))))
    as.numeric(W)
  }

  # For the references of the parity table.
  contrast <- function(scores) drop(matrix(scores, ncol = 2) %*% c(1, -1))
  signed_max <- function(scores) apply(matrix(scores, ncol = 2), 1, max) * sign(contrast(scores))
  unit <- function(y) (y - mean(y)) / sqrt(mean((y - mean(y))^2))
  summed <- function(beta) as.matrix(if (is.list(beta)) Reduce(`+`, lapply(beta, abs)) else abs(beta))

  parameter_names <- function(sources) unlist(lapply(sources, function(source) names(formals(resolve(source)))))

  environment()
})

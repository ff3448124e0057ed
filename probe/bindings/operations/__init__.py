"""Further operations of the bindings' process. A caller names one as "module.function"."""

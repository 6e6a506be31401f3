"""The errors that callers are expected to show to people."""


class InputError(ValueError):
    """A request, file or setting that cannot be used. The message names the cause."""


class ModelUnavailableError(RuntimeError):
    """A model that the request needs could not be loaded."""


class ModelLoadingError(ModelUnavailableError):
    """The model is on its way, so the same request will work later."""


Refusal = InputError | ModelUnavailableError

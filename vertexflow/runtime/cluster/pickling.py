"""A program's class in a form for other processes."""

import pickle
import sys
from collections.abc import Collection
from typing import Any

from vertexflow.errors import InputError
from vertexflow.runtime.loops.binding import Binding


class PickledBinding:
    """Unpickles as a Binding. Editable modules travel by value, so that no worker runs an old import."""

    def __init__(self, binding: Binding, editable_modules: Collection[str]) -> None:
        import cloudpickle

        added = [
            sys.modules[name] for name in {*editable_modules} - cloudpickle.list_registry_pickle_by_value()
        ]
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        try:
            self._pickled = cloudpickle.dumps(binding)
        except (pickle.PicklingError, TypeError) as error:
            name = binding.program.__name__
            raise InputError(
                f"{name} refers to something that cannot be sent to a worker process: {error}"
            ) from error
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)

    def __reduce__(self) -> Any:
        return pickle.loads, (self._pickled,)

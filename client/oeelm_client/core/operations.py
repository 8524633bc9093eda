"""A method that is written once, and blocks on one client and is a coroutine on the other."""

from collections.abc import Callable, Coroutine, Generator
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

P = ParamSpec("P")
T = TypeVar("T")

Steps = Generator[Any, Any, T]  # yields what it waits for


class Blocking:
    def _run(self, steps: Steps[T]) -> T:
        raise NotImplementedError


class Awaiting:
    async def _run(self, steps: Steps[T]) -> T:
        raise NotImplementedError


class operation(Generic[P, T]):  # noqa: N801, as it is used like `property`
    """Decorates a generator method. The object's `_run` does the waiting."""

    def __init__(self, steps: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        @wraps(steps)
        def blocking(owner: Blocking, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return owner._run(steps(owner, *args, **kwargs))

        @wraps(steps)
        async def awaiting(owner: Awaiting, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return await owner._run(steps(owner, *args, **kwargs))

        self._blocking, self._awaiting = blocking, awaiting

    @overload
    def __get__(self, owner: Blocking, kind: type) -> Callable[P, T]: ...

    @overload
    def __get__(self, owner: Awaiting, kind: type) -> Callable[P, Coroutine[Any, Any, T]]: ...

    @overload
    def __get__(self, owner: None, kind: type) -> Callable[Concatenate[Any, P], Any]: ...

    def __get__(self, owner: object, kind: type) -> Any:
        method: Any = self._awaiting if issubclass(kind, Awaiting) else self._blocking
        return method.__get__(owner, kind)

"""Wrapping a method of one object, which holds whatever a strategy such as Mitogen's has done to its class."""
import contextlib
import functools
from typing import Any, Callable, Iterator


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """`wrapper` gets the method that it replaces, and then the call's arguments. Fails if there is no such method."""
    getattr(owner, name)

    def of_class(*words: Any, **named: Any) -> Any:
        return getattr(type(owner), name)(owner, *words, **named)

    setattr(owner, name, functools.partial(wrapper, vars(owner).get(name, of_class)))


@contextlib.contextmanager
def wrapping(owner: Any, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    earlier = vars(owner).get(name)
    wrap(owner, name, wrapper)
    try:
        yield
    finally:
        if earlier:
            setattr(owner, name, earlier)
        else:
            delattr(owner, name)

"""Validate settings, with messages that name the key."""

import difflib
import reprlib
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from mixsite.errors import MixsiteError
from mixsite.files import PathLike

Model = TypeVar("Model", bound=BaseModel)


def validate(model: type[Model], content: Any, source: PathLike) -> Model:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise refusal(model, content, source, error) from None


def refusal(
    model: type[BaseModel], content: Any, source: PathLike, error: ValidationError
) -> MixsiteError:
    """Pydantic's complaints about `content`, as one line for each key."""
    problems: dict[str, list[str]] = {}
    for detail in error.errors():
        key, problem = _explain(model, content, detail)
        problems.setdefault(key, []).append(problem)
    lines = [
        f"{source}: {key + ': ' if key else ''}{'; or: '.join(dict.fromkeys(found))}"
        for key, found in problems.items()
    ]
    return MixsiteError("\n".join(lines[:10]))


def _explain(model: type[BaseModel], content: Any, detail: Any) -> tuple[str, str]:
    keys = list(_keys_in(content, detail["loc"]))
    given = reprlib.repr(detail["input"])
    match detail["type"]:
        case "extra_forbidden":
            valid = _fields_at(model, keys[:-1])
            nearest = difflib.get_close_matches(keys[-1].lower(), valid, n=1, cutoff=0)
            problem = "unknown key." + (
                f" The nearest valid one is '{nearest[0]}'." if valid else ""
            )
        case "missing":
            keys.append(str(detail["loc"][-1]))
            problem = "missing. Add this key."
        case "value_error":
            problem = str(detail["ctx"]["error"])
        case "model_type" | "dict_type":
            problem = f"should hold `key: value` lines, not {given}"
        case _:
            problem = f"{detail['msg'].removeprefix('Input ')}, not {given}"
    return ".".join(keys), problem


def _keys_in(content: Any, location: Sequence[Any]) -> Iterator[str]:
    """The steps of Pydantic's location that are in the file; the rest name members of unions."""
    for step in location:
        in_list = isinstance(content, list) and isinstance(step, int)
        if in_list or (isinstance(content, dict) and step in content):
            content = content[step]
            yield str(step)


def _fields_at(model: type[BaseModel], keys: Sequence[str]) -> list[str]:
    for key in keys:
        # Other keys are the user's own names, or list indices.
        if key in model.model_fields:
            model = next(models_in(model.model_fields[key].annotation), model)
    return list(model.model_fields)


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    """The Pydantic models that a type annotation mentions."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)

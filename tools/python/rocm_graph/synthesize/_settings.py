"""The settings of a run: one YAML file, under the command line's options."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import httpx
import pydantic
import yaml
from pydantic import Field, JsonValue

from rocm_graph._errors import Error

MOST_FILE_BYTES = 1 << 16

Count = Annotated[int, Field(ge=1, le=1 << 20, strict=True)]
FewOrNone = Annotated[int, Field(ge=0, le=100, strict=True)]
Seconds = Annotated[float, Field(ge=0.1, le=1e5)]
Text = Annotated[str, Field(min_length=1)]


class CheckSettings(pydantic.BaseModel, extra="forbid", frozen=True):
    """How a proposal is judged."""

    check_seconds: Seconds = 60
    check_mebibytes: Annotated[Count, Field(ge=256)] = 4096
    strategy: Literal["bayes", "genetic"] = "bayes"
    trials: Count = 16


class Settings(CheckSettings, frozen=True):
    endpoint: Text
    model: Text
    key_variable: Text = "ROCM_GRAPH_API_KEY"
    request: dict[str, JsonValue] = {}
    reply_seconds: Seconds = 300
    attempts: Count = 4
    rounds: Count = 4
    kernels: Count = 3
    docs: pydantic.DirectoryPath | None = None
    wins: list[pydantic.FilePath] = []
    passages: FewOrNone = 4
    recalled_wins: FewOrNone = 1

    @pydantic.field_validator("endpoint")
    @classmethod
    def _is_plain_url(cls, endpoint: str) -> str:
        try:
            url = httpx.URL(endpoint)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) >= 1 << 16:
            raise ValueError("must be an http or https URL, such as http://HOST:PORT/v1")
        if url.userinfo:
            raise ValueError("must hold no password; the key comes from the environment")
        return endpoint

    @pydantic.field_validator("request")
    @classmethod
    def _is_json(cls, request: dict[str, JsonValue]) -> dict[str, JsonValue]:
        """YAML has NaN and infinities, which no request can hold."""
        json.dumps(request, allow_nan=False)
        return request


def read_settings(file: Path | None, options: Mapping[str, Any]) -> Settings:
    try:
        return Settings.model_validate({**(_read_file(file) if file else {}), **options})
    except pydantic.ValidationError as error:
        raise Error(f"setting {first_problem(error)}") from None


def first_problem(error: pydantic.ValidationError) -> str:
    """Names the field but not its value, which may be a key in the wrong place."""
    problem = error.errors()[0]
    field, message = ".".join(map(str, problem["loc"])), problem["msg"]
    return f"'{field}': {message.removeprefix('Value error, ')}" if field else message


def _read_file(file: Path) -> dict[str, Any]:
    with file.open("rb") as stream:
        text = stream.read(MOST_FILE_BYTES + 1)
    if len(text) > MOST_FILE_BYTES:
        raise Error(f"'{file}' is longer than the {MOST_FILE_BYTES} bytes that settings may take")
    try:
        # A few lines of aliases can stand for gigabytes.
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise Error(f"'{file}' has an alias, which settings may not use")
        values = yaml.safe_load(text) or {}
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", at line {mark.line + 1}" if mark else ""
        raise Error(f"'{file}' is not valid YAML{place}") from None
    if not isinstance(values, dict):
        raise Error(f"'{file}' must map the names of settings to their values")

    def beside_file(path: Any) -> Any:
        return file.parent / path if isinstance(path, str) else path

    if "docs" in values:
        values["docs"] = beside_file(values["docs"])
    if isinstance(values.get("wins"), list):
        values["wins"] = [beside_file(path) for path in values["wins"]]
    return values

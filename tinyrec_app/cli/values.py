"""Option values: each function takes the text typed, and raises ValueError to refuse it."""

import io
import re
import zoneinfo
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

import click

from mixer.addresses import split_addresses
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.cli.settings import Command, option

_UNITS = {"": 0, "k": 10, "m": 20, "g": 30, "t": 40}
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


class Parsed(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


def size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?", text.strip().lower())
    if not match:
        raise ValueError(f"{text!r} is not a size such as 512MiB or 2GiB")
    return int(float(match[1]) * (1 << _UNITS[match[2] or ""]))


def memory(text: str) -> int:
    if (limit := size(text)) < 256 << 20:
        raise ValueError(f"{text!r} is too little: a build needs 256MiB or more")
    return limit


def share(text: str) -> float:
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?(%?)", text.strip())
    if not match or (value := float(match[1]) / (100 if match[2] else 1)) > 1:
        raise ValueError(f"{text!r} is not a share: give 0 to 1, or 0% to 100%")
    return value


def words(text: str) -> tuple[str, ...]:
    return tuple(word.strip() for word in text.split(","))


def languages(text: str) -> tuple[str, ...]:
    if not all(re.fullmatch(r"[a-z]{2,3}(-[A-Za-z]+)?", code) for code in words(text)):
        raise ValueError(
            f"{text!r} is not a list of language codes in lower case, such as en,fr,id"
        )
    return words(text)


def strategies(text: str, known: Sequence[str]) -> tuple[str, ...]:
    for name in words(text):
        if name not in known:
            raise ValueError(f"{name!r} is not a strategy for this command: {', '.join(known)}")
    return tuple(dict.fromkeys(words(text)))


def event_weights(text: str) -> dict[str, float]:
    weights: dict[str, float] = {}
    for pair in words(text):
        match = re.fullmatch(r"(.*?\S) *= *(\d+(?:\.\d0*)?)", pair, re.ASCII)
        if not match or not 0 < float(match[2]) <= 100:
            raise ValueError(
                f"{pair!r} is not EVENT=WEIGHT, from 0.1 to 100 in tenths, as cart=2.5"
            )
        if match[1].casefold() in map(str.casefold, weights):
            raise ValueError(f"{match[1]} is given twice")
        weights[match[1]] = float(match[2])
    return weights


def count_or_all(text: str) -> int | None:
    if text.lower() == "all":
        return None
    if not text.isdecimal() or not 0 < int(text) < 2**31:
        raise ValueError(f"{text!r} is neither a number above 0 nor 'all'")
    return int(text)


def day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a date such as 2021-09-30") from None


def timezone(text: str) -> str:
    if text.upper() == "UTC":
        return "UTC"
    names = {name.lower(): name for name in zoneinfo.available_timezones()}
    if text.lower() not in names:
        raise ValueError(f"{text!r} is not a time zone's name, such as Asia/Singapore")
    return names[text.lower()]


def encoding(text: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(), text).encoding
    except LookupError:
        raise ValueError(f"{text!r} is not an encoding such as utf-16 or cp1252") from None


def currency(text: str) -> str:
    if not re.fullmatch("[A-Za-z]{3}", text):
        raise ValueError(f"{text!r} is not a currency's code, such as GBP")
    return text.upper()


def time_format(text: str) -> str:
    """Refuse the codes that `strptime` matches and then ignores."""
    if "%Z" in text:
        raise ValueError("%Z sets no zone. Use %z, or spell the zone out and pass --timezone")
    if "%p" in text and "%I" not in text:
        raise ValueError("%p works only with %I, the 12-hour clock")
    return text


def columns(text: str, roles: Sequence[str]) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for pair in words(text):
        role, _, name = (part.strip() for part in pair.partition("="))
        if role.lower() not in roles or not name:
            fault = f"{role!r} is not a role" if name else f"{pair!r} is not ROLE=NAME"
            raise ValueError(f"{fault}; the roles are {', '.join(roles)}")
        if role.lower() in mapping:
            raise ValueError(f"{role} is given twice")
        mapping[role.lower()] = name
    return mapping


def setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not re.fullmatch(r"\w\S*", key):
        raise ValueError("expected KEY=VALUE, such as mapreduce.job.queuename=nightly")
    return key, value


def origins(text: str) -> tuple[str, ...]:
    sites = tuple(site.lower().removesuffix("/") for site in words(text))
    for site in sites:
        if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[a-z0-9._:\[\]-]+", site):
            raise ValueError(f"{site!r} is neither an origin such as https://shop.example nor *")
    return sites


def api_keys(text: str) -> tuple[str, ...]:
    if not all(re.fullmatch(r"[!-~]+", key) for key in words(text)):
        raise ValueError("a key is one or more printable ASCII characters, with no space or comma")
    return words(text)


def admin_token(text: str) -> str:
    if not re.fullmatch(r"[!-~]*", text):
        raise ValueError("a token is printable ASCII characters, with no space")
    return text


def host_names(text: str) -> tuple[str, ...]:
    for name in words(text):
        if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", name, re.ASCII):
            raise ValueError(
                f"{name!r} is not a host's name, such as rec.shop.example, with no port"
            )
    return words(text)


def utf8(argument: str) -> str:
    try:
        argument.encode()
    except UnicodeEncodeError:
        raise ValueError(f"{argument!r} is not UTF-8 text") from None
    return argument


def one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError(f"{text!r} is not one line of printable text")
    return text


def id_prefix(text: str) -> str:
    if not text.isprintable() or len(text) > 32:
        raise ValueError("a prefix is up to 32 printable characters, such as refund-")
    return text


def retention(text: str) -> int:
    match = re.fullmatch(r"(\d{1,5}) ?(d|days)?", text.strip().lower())
    if not match or int(match[1]) < 30:
        raise ValueError(f"{text!r} is not a number of days, 30 or more: a month's sales need 30")
    return int(match[1])


def seconds(text: str) -> int:
    match = re.fullmatch(r"(\d{1,9}) ?([smhd]?)", text.strip().lower())
    if not match:
        raise ValueError(f"{text!r} is not a length of time such as 300, 300s, 5m, 2h or 1d")
    return int(match[1]) * _SECONDS[match[2]]


def interval(text: str) -> int:
    if not (length := seconds(text)):
        raise ValueError("it must be at least a second")
    return length


def interval_or_never(text: str) -> int:
    """Never is 0."""
    return 0 if text.strip().lower() == "never" else interval(text)


def _addresses(text: str) -> tuple[str, ...]:
    return split_addresses(text)


def _store_url(text: str) -> str:
    open_store(text)
    return text


def timezone_option(
    effect: str = "The zone of dates that name none.",
) -> Callable[[Command], Command]:
    return option("--timezone", type=Parsed("ZONE", timezone), default="UTC", help=effect)


ADDRESSES = Parsed("HOST:PORT,...", _addresses)
TEXT = Parsed("NAME", utf8)

store_option = option(
    "--store",
    "store_url",
    type=Parsed("URL", _store_url),
    default="sqlite:///tinyrec-data/store.db",
    help="Where results live: sqlite:///DIR/FILE, with four slashes for an absolute path, "
    "hbase://HOST:PORT[/PREFIX] or mysql://USER:PASSWORD@HOST[:PORT]/DATABASE.",
)
json_option = option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

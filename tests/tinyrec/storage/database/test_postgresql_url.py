"""PostgreSQL's URLs, as people paste them."""

import pytest

from tinyrec.storage.database.urls import parse_url
from tinyrec.storage.stores.urls import open_store

PLAIN = {"host": "db", "port": "5432", "dbname": "shop", "user": "u", "password": "p"}
SOCKET = {"host": "/run/postgresql", "port": "5432", "dbname": "shop"}
FORMS = {
    "postgresql://u:p@db/shop": PLAIN,
    "postgres://u:p@db:6543/shop?pgbouncer=true": PLAIN | {"port": "6543"},
    "postgresql+psycopg2://u:p@db/shop?": PLAIN,
    "jdbc:postgresql://db/shop?user=u&password=p": PLAIN,
    "postgresql://u:a@b+c:%2F%25@db/shop": PLAIN | {"password": "a@b+c:/%"},
    "postgresql://u@acme:p@[::1]:5/shop": PLAIN | {"user": "u@acme", "host": "::1", "port": "5"},
    "postgresql://u:p@db/shop?sslmode=require&channel_binding=require": PLAIN
    | {"sslmode": "require", "channel_binding": "require"},
    "postgresql://u:p@db,other:1/shop": PLAIN
    | {"host": "db,other", "port": "5432,1", "target_session_attrs": "read-write"},
    "postgresql:///shop": {"port": "5432", "dbname": "shop"},
    "postgresql:///shop?host=/run/postgresql": SOCKET,
    "postgresql://%2Frun%2Fpostgresql/shop": SOCKET,
    "postgresql://u@localhost/shop?host=/run/postgresql&port=7": SOCKET
    | {"user": "u", "port": "7"},
}


@pytest.mark.parametrize("text", FORMS)
def test_each_form_reaches_the_driver_and_can_be_written_again(text):
    url = parse_url(text)
    assert url.driver_options() == FORMS[text] | {"sslpassword": "none"}
    assert parse_url(url.with_password("x")).driver_options() == url.driver_options() | {
        "password": "x"
    }


@pytest.mark.parametrize(
    "query", ["schema=a", "currentSchema=a,public", "options=-c%20search_path%3Da"]
)
def test_a_schema_is_part_of_the_database_s_name(query):
    assert str(parse_url(f"postgres://u:p@db/shop?{query}")) == "postgresql://db:5432/shop?schema=a"


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://u:secret@db",
        "postgresql://u:secret@db:0/shop",
        "postgresql://u:secret@db..example/shop",
        "postgresql://u:secret/x@db/shop",
        "postgresql://u:1/secret@db",
        "postgresql://u:1/x?secret=@db/shop",
        "postgresql://u:secret#@db/shop",
        "postgresql://u:secret%00@db/shop",
        "postgresql://u:secret@db/shop?ssl_ca=ca.pem",
        "postgresql://u:secret@db/shop?sslmode=verify",
        "postgresql://u:secret@db/shop?sslmode=disable&sslrootcert=ca.pem",
        'postgresql://u:secret@db/shop?schema=a";b',
    ],
)
def test_a_wrong_one_is_refused_without_its_password(text):
    with pytest.raises(ValueError, match=r"postgresql://USER|sslmode|schema") as refusal:
        parse_url(text)
    assert "secret" not in str(refusal.value)


def test_it_is_no_store():
    with pytest.raises(ValueError, match="can be the --database, but not the store"):
        open_store("postgres://u:p@db/shop")

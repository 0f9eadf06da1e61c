"""What must never be told, and what must not be taken for it."""

import pytest
from bagsight.core import log
from bagsight.core.credentials import without_secrets
from bagsight.core.data.sources import RasterSource
from bagsight.core.errors import BagsightError
from bagsight.core.progress import Progress

SOURCES = [
    "/vsis3/b/a.tif|credential:AWS_ACCESS_KEY_ID=HUSH|credential:AWS_SECRET_ACCESS_KEY=a/HUSH",
    "/vsicurl/https://h.invalid/a.tif|credential:GDAL_HTTP_HEADERS=X-Mine: a HUSH",
    "/vsicurl/https://h.invalid/a.tif authcfg='HUSH'",
    "/vsicurl/https://h.invalid/a.tif?sv=1&X-Amz-Credential=HUSH&sig=HUSH",
    "/vsicurl?header.Authorization=HUSH&url=https%3A%2F%2Fh.invalid%2Fa.tif",
    "a.tif?jwt=HUSH&auth=HUSH, band 1: IReadBlock failed",
    "https://me:a@HUSH@h.invalid/my scene.tif?code=HUSH",
    "https://h.invalid/my scene?code=HUSH",
    "https://h.invalid/token=HUSH/a.tif",
    "ftp://me:HUSH/HUSH@h.invalid/a.tif",
    "Authorization: Bearer HUSH",
    "authorization:bearer HUSH.HUSH-HUSH",
    "Authorization: HUSH123",
    "Proxy-Authorization: Basic HUSH==",
    'Authorization: Digest username="me", response="HUSH"',
    "Authorization: AWS4-HMAC-SHA256 Credential=HUSH, Signature=HUSH",
    "Authorization: ApiKey HUSH",
    "Authorization=Bearer HUSH",
    "sent Bearer eyJ0.HUSH.HUSH",
    "{'Authorization': 'Bearer HUSH', \"api_key\": \"HUSH\"}",
    "url=a http-header:Authorization='Bearer HUSH'",
    "X-API-Key: HUSH",
    "x-amz-security-token: HUSH",
    "Ocp-Apim-Subscription-Key: HUSH",
    "Cookie: session=HUSH; other=HUSH",
    "GDAL_HTTP_USERPWD=me:HUSH GDAL_HTTP_BEARER=HUSH",
    "<GDAL_WMS><UserPwd>me:HUSH</UserPwd></GDAL_WMS>",
    "AccountName=a;AccountKey=HUSH==;SharedAccessSignature=HUSH",
    "PG:dbname=a user=b password='a \\' HUSH' table=c",
    "PG:dbname=a password = HUSH",
    "MSSQL:server=a;UID=me;PWD={a;HUSH}",
    "MYSQL:a,user=me,password=HUSH",
    "postgresql://me:HUSH@h.invalid/a",
    "me:HUSH@h.invalid/a",
    "scott/HUSH@orcl",
    "scott/HUSH@//h.invalid:1521/orcl",
    "scott/HUSH@192.0.2.1:1521/orcl",
    "OCI:scott/HUSH@orcl:trees",
    "OCI:scott/HUSH",
    "ODBC:scott/a/HUSH@dsn",
    "georaster:scott/HUSH@orcl,rdt,1",
    "geor:scott,HUSH,orcl,rdt,1",
    "first.last/HUSH@db",
    "first-last/HUSH@db",
    "/vsicurl/https://h.invalid/a.tif?rscd=a|b&Policy=HUSH",
    "/vsicurl/https://h.invalid/a.tif?rscd=filename*=UTF-8''a.tif&Policy=HUSH",
    "authorization: ApiKey HUSH",
    "authorization: Own-Scheme HUSH",
    "authorization=ApiKey HUSH",
    "host=a pass=HUSH",
    "postgresql://me:12/HUSH@h.invalid/a",
    "postgresql://me:12?HUSH@h.invalid/a",
    "PG:dbname=a password=a&HUSH user=b",
    "PG:dbname=a password=a;HUSH|HUSH'HUSH user=b",
    "PG:dbname=a password=a;b=HUSH user=b",
    "MSSQL:server=a;PWD=a HUSH;UID=me",
]
ORDINARY = [
    "The band 'key' is 5.",
    "The bearer of the signature: a token amount, with basic authorization: none.",
    "Which is it? x=1",
    "/data/monkey=3/key=site/token=4/site_key=5/turkey=2.tif",
    "/home/me@uni.example/maps/a.tif",
    "maps/scene@10m.tif",
    "maps/site@home/a.tif",
    "runs/flight@2024",
    "C:/Users/me@work/a",
    r"C:\Users\me@work\a",
    "Write to me@uni.example, or mailto:me@uni.example.",
    "https://h.invalid:8080/users/me@work/a.tif",
    'NETCDF:"a.nc":reflectance',
    "a.gpkg|layername=key",
    "my-maps.2024/scene@10m.tif",
    "my-maps/site@home/a.tif",
    "/data/pass=ascending/bypass=2.tif",
    "postgresql://h.invalid:5432/a",
    "Learned the signature of 'low-key: roof'.",
]


@pytest.mark.parametrize("source", SOURCES)
def test_no_credential_is_logged_or_raised(source):
    said = []
    with Progress(info=said.append, warn=said.append).running() as run:
        for speak in (log.info, log.warn, log.assume):
            speak(f"Of '{source}' we speak.")
    assert len(said) == 3
    texts = [
        *said,
        *run.journal.lines,
        *run.journal.assumptions,
        str(BagsightError(source)),
        repr(RasterSource(source)),
    ]
    assert [text for text in texts if "HUSH" in text] == []
    assert all(text.endswith(" we speak.") for text in said)


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_and_paths_stay_as_they_are(text):
    assert without_secrets(text) == text


def test_what_follows_a_secret_stays_readable():
    assert without_secrets("https://h.invalid/a.gpkg?a=b|c|layername=d") == (
        "https://h.invalid/a.gpkg?...|layername=d"
    )
    assert without_secrets("PG:password=a&b user=c") == "PG:password=... user=c"

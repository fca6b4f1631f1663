"""Holds the mock of Drive to Google's own Python client, and to the description of the API that ships with it."""

import hashlib
import io
import json
import random

import httplib2
import pytest
from google.oauth2.credentials import Credentials
from google_auth_httplib2 import AuthorizedHttp
from googleapiclient import discovery, discovery_cache
from googleapiclient.errors import HttpError
from googleapiclient.http import MediaIoBaseDownload, MediaIoBaseUpload

from tests.support.buckets import on_nth
from tests.support.drive_mock import PARAMETERS, TOKEN, refusal
from tests.support.drive_store import BINARY, FOLDER, SHORTCUT, Item
from tests.support.gcs_store import GRANULE
from tests.support.trees import MB, assert_same, make_tree

pytestmark = pytest.mark.parametrize("store", ["drive"], indirect=True)
API = json.loads(discovery_cache.get_static_doc("drive", "v3"))


@pytest.fixture
def files(store):
    link = httplib2.Http(proxy_info=None)
    link.redirect_codes -= {308}  # As the client's own build_http() has it.
    here = {**API, "rootUrl": f"{store.mock.url}/", "mtlsRootUrl": f"{store.mock.url}/"}
    with discovery.build_from_document(here, http=AuthorizedHttp(Credentials(TOKEN), link)) as service:
        yield service.files()


def children(files, folder, more=""):
    found, request = [], files.list(q=f"'{folder}' in parents and trashed = false{more}")
    while request:
        page = request.execute()
        found += page["files"]
        request = files.list_next(request, page)
    return found


def refusal_of(request):
    with pytest.raises(HttpError) as caught:
        request.execute()
    return caught.value.status_code, caught.value.error_details[0]["reason"]


def download(files, identifier):
    data = io.BytesIO()
    downloader = MediaIoBaseDownload(data, files.get_media(fileId=identifier), chunksize=GRANULE)
    while not downloader.next_chunk()[1]:
        pass
    return data.getvalue()


def test_what_googles_client_uploads_ptx_fetches(files, owner, store, out):
    contents = {"small": b"1\r\n2", "large": random.Random(0).randbytes(3 * GRANULE + 1)}
    folder = files.create(body={"name": "run", "mimeType": FOLDER}).execute()["id"]
    store.mock.intercept = on_nth("piece", [1], lambda _: refusal(503, "backendError"))
    for name, data in contents.items():
        media = MediaIoBaseUpload(io.BytesIO(data), BINARY, GRANULE, resumable=name == "large")
        request = files.create(body={"name": name, "parents": [folder]}, media_body=media, fields="size,md5Checksum")
        if name == "large":  # After a failure, the client asks how much has arrived.
            assert refusal_of(request) == (503, "backendError")
        assert request.execute() == {"size": str(len(data)), "md5Checksum": hashlib.md5(data).hexdigest()}
    assert store.mock.count("query", 308) == 1
    owner.receive("gdrive://run", "-o", out).finish()
    assert {path.name: path.read_bytes() for path in (out / "run").iterdir()} == contents


def test_what_ptx_uploads_googles_client_fetches(files, owner, store, tmp_path, out):
    run = make_tree(tmp_path / "run", {"large": 2 * MB, **{f"small-{number}": 9 for number in range(9)}})
    owner.send(run, store.url).finish()
    listed = children(files, store.item("run").id)
    assert_same(run, make_tree(out, {file["name"]: download(files, file["id"]) for file in listed}))


def test_twins_ids_copies_and_deleting(files, store):
    first = store.mock.drive.put("a", b"1")
    (identifier,) = files.generateIds(count=1).execute()["ids"]
    copy = files.copy(fileId=first.id, body={"id": identifier, "name": "a"})
    copy.execute()
    assert refusal_of(copy) == (409, "fileIdInUse")
    assert [file["name"] for file in children(files, "root")] == ["a", "a"]
    assert children(files, "root", " and name = 'a'") == []
    store.mock.name_lag = 0
    files.delete(fileId=first.id).execute()
    assert [file["id"] for file in children(files, "root", " and name = 'A'")] == [identifier]
    assert refusal_of(files.get(fileId=first.id)) == (404, "notFound")


def test_the_mock_knows_no_field_or_parameter_that_the_api_lacks(store):
    drive = store.mock.drive
    file = drive.put("a", b"1", drive.add(Item("Team", None, FOLDER, is_shared_drive=True)))
    file.key, file.properties = "0-key", {"a": "b"}
    described = API["schemas"]["File"]["properties"]
    types = {"string": str, "boolean": bool, "array": list, "object": dict}
    resource = file.resource() | Item("b", drive.root, SHORTCUT, target=file).resource()
    assert {name: type(value) for name, value in resource.items()} == {
        name: types[described[name]["type"]] for name in resource
    }
    assert resource["shortcutDetails"].keys() == described["shortcutDetails"]["properties"].keys()
    methods = API["resources"]["files"]["methods"]
    assert PARAMETERS["list"] <= methods["list"]["parameters"].keys()
    assert PARAMETERS["ids"] <= methods["generateIds"]["parameters"].keys()

"""The part of the mocks of Cloud Storage and Drive that issues tokens: an OAuth endpoint and a metadata server."""

import json
import secrets
import time
from email.message import Message
from pathlib import Path
from urllib.parse import parse_qsl

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.mock_server import Response, json_response

EMAIL = "trainer@project.iam.example"
KEY_ID = "key-1"
SCOPE = "https://www.googleapis.com/auth/devstorage.read_write"
USER = {"client_id": "id&1", "client_secret": "secret+2", "refresh_token": "1//refresh=3"}


class Authority:
    """Issues tokens that last `lifetime` seconds. `issued` has every one, with the time at which it expires."""

    def __init__(self, token_uri: str, scope: str = SCOPE) -> None:
        self.scope = scope
        self.token_uri = token_uri
        self.lifetime = 3600
        self.metadata_consents = False  # Colab's metadata server answers 404 until the user has signed in.
        self.issued: dict[str, float] = {}
        self._public_key: rsa.RSAPublicKey | None = None

    @staticmethod
    def kind_of(method: str, path: str) -> str | None:
        metadata = "/computeMetadata/v1/instance/service-accounts/default/token"
        return {("POST", "/token"): "token", ("GET", metadata): "metadata"}.get((method, path))

    def serve(self, kind: str, headers: Message, body: bytes) -> Response:
        if kind == "token":
            if self.grants(body):
                return json_response(self.issue())
            return json_response({"error": "invalid_grant", "error_description": "Bad Request"}, 400)
        if headers["Metadata-Flavor"] != "Google":
            return Response(403)
        return json_response(self.issue()) if self.metadata_consents else Response(404)

    def issue(self) -> dict[str, object]:
        token = f"ya29.{secrets.token_urlsafe(24)}"
        self.issued[token] = time.monotonic() + self.lifetime
        return {"access_token": token, "expires_in": self.lifetime, "token_type": "Bearer"}

    def accepts(self, token: str) -> bool:
        return time.monotonic() < self.issued.get(token, 0)

    def revoke_all(self) -> None:
        self.issued = dict.fromkeys(self.issued, 0)

    def write_service_account(self, path: Path) -> Path:
        """Writes a key file. Earlier ones stop working."""
        key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
        self._public_key = key.public_key()
        pem = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return self._write(path, "service_account", client_email=EMAIL, private_key_id=KEY_ID, private_key=pem.decode())

    def write_authorized_user(self, path: Path, **fields: str) -> Path:
        return self._write(path, "authorized_user", **{**USER, **fields})

    def grants(self, body: bytes) -> bool:
        """Whether a request to the token endpoint deserves a token."""
        form = dict(parse_qsl(body.decode()))
        if form.get("grant_type") != "urn:ietf:params:oauth:grant-type:jwt-bearer" or not self._public_key:
            return form == {"grant_type": "refresh_token", **USER}
        assertion = form.get("assertion", "")
        try:
            claims = jwt.decode(assertion, self._public_key, ["RS256"], audience=self.token_uri, issuer=EMAIL)
        except jwt.InvalidTokenError:
            return False
        well_formed = "=" not in assertion and jwt.get_unverified_header(assertion).get("kid") == KEY_ID
        return well_formed and claims.get("scope") == self.scope and 0 < claims["exp"] - claims["iat"] <= 3600

    def _write(self, path: Path, kind: str, **fields: str) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"type": kind, "token_uri": self.token_uri, **fields}))
        return path

"""AWS's region and credentials, as its own tools find them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.exceptions import BotoCoreError, ClientError
from botocore.session import Session

from ..core.errors import ProviderError, UsageError
from ..core.settings import ProviderSettings

_USUAL_REGION = "us-east-1"


def region_of(provider: ProviderSettings, environment: Mapping[str, str]) -> str:
    region = (
        provider.region or environment.get("AWS_REGION") or environment.get("AWS_DEFAULT_REGION")
    )
    try:
        region = region or _session(provider, environment).get_config_variable("region")
    except BotoCoreError as error:
        raise UsageError(f"{error}. Mend your AWS settings, or the provider's profile.") from None
    if region and not re.fullmatch(r"[a-z0-9-]+", region):
        raise UsageError(f"{region!r} is not an AWS region. Give one such as {_USUAL_REGION}.")
    return region or _USUAL_REGION


class Signer:
    def __init__(self, provider: ProviderSettings, environment: Mapping[str, str]) -> None:
        self.region = region_of(provider, environment)
        self._session = _session(provider, environment)

    def headers_for(self, method: str, url: str, body: bytes) -> dict[str, str]:
        """It blocks while credentials are fetched or renewed."""
        with _explained():
            if (credentials := self._session.get_credentials()) is None:
                raise ProviderError(
                    "auth",
                    "There are no AWS credentials. Run `aws configure` or `aws sso login`, "
                    "or set AWS_BEARER_TOKEN_BEDROCK.",
                )
            request = AWSRequest(method, url, data=body)
            signature = SigV4Auth(credentials.get_frozen_credentials(), "bedrock", self.region)
            signature.add_auth(request)
        return dict(request.headers.items())


def _session(provider: ProviderSettings, environment: Mapping[str, str]) -> Session:
    """`environment` has what Piton's own .env holds, which botocore would not see."""
    key = environment.get("AWS_ACCESS_KEY_ID")
    secret = environment.get("AWS_SECRET_ACCESS_KEY")
    session = Session(profile=provider.profile or environment.get("AWS_PROFILE"))
    if key and secret and not provider.profile:
        session.set_credentials(key, secret, environment.get("AWS_SESSION_TOKEN"))
    return session


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise ProviderError("auth", f"{error}. Renew or mend your AWS credentials.") from None

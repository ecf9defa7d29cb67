"""A server's TLS options, under the names that DataHub's client gives them."""

from pydantic import Field

from metadata_assets.common.http import Tls
from metadata_assets.common.options import InputPath, Options


class TlsOptions(Options):
    ca_certificate_path: InputPath | None = Field(None, description="CA bundle to trust.")
    client_certificate_path: InputPath | None = Field(None, description="Client certificate.")
    client_key_path: InputPath | None = Field(None, description="Its key, if in a separate file.")
    disable_ssl_verification: bool = Field(False, description="Accept any server certificate.")

    @property
    def tls(self) -> Tls:
        verify = not self.disable_ssl_verification and (self.ca_certificate_path or True)
        return Tls(verify, self.client_certificate_path, self.client_key_path)

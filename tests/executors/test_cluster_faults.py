"""Against servers on loopback that these tests start."""

import shutil
import socket
import ssl
import subprocess
import threading
from contextlib import suppress

import pytest
from clusters import dask_cluster, wait_until

from nncli.errors import InputError, NncliError
from nncli.executors import open_executor

dask = pytest.importorskip("dask")


@pytest.fixture
def address(tmp_path):
    """That of a TLS server with the certificate `ours.pem`."""
    if not shutil.which("openssl"):
        pytest.skip("openssl makes the certificates")
    for name in ("ours", "other"):
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
        command += f" -keyout {name}.pem -out {name}.pem -subj /CN={name}"
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ours.pem")

    def serve():
        with suppress(OSError), server.accept()[0] as connection:
            context.wrap_socket(connection, server_side=True).close()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield f"tls://127.0.0.1:{server.getsockname()[1]}"


@pytest.mark.parametrize(
    ("name", "cause"),
    [(None, "no certificates"), ("other", "certificate verify failed"), ("no", "does not exist")],
)
def test_a_tls_failure_names_its_cause(address, tmp_path, name, cause):
    keys = ("ca-file", "client.cert") if name else ()
    files = {f"distributed.comm.tls.{key}": str(tmp_path / f"{name}.pem") for key in keys}
    with dask.config.set(files), pytest.raises(InputError, match=f"No TLS connection.*{cause}"):
        open_executor(None, address)


def test_a_scheduler_lost_in_the_middle_of_any_call_is_an_error(tmp_path):
    with dask_cluster(tmp_path, 1) as cluster, open_executor(None, cluster.address) as executor:
        client = executor._client
        with pytest.raises(NncliError, match="Lost the cluster"), executor._connected():
            cluster.scheduler.kill()
            wait_until(lambda: client.status == "closed")
            client.submit(abs, 1)
        with pytest.raises(NncliError, match="Lost the cluster"):
            executor.workers()

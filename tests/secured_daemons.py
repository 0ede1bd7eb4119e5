"""A Kafka broker and a Redis server that want TLS, passwords or a client's certificate."""

import json
import secrets
import subprocess
from urllib.parse import quote

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from tests import daemons
from tests.clusters import QUICK_JVM
from tests.daemons import PASSWORD
from tests.processes import eventually, free_port

LOGIN = f"shop:{quote(PASSWORD, safe='')}"
RIGHTS = {
    *(("TOPIC", name) for name in ("READ", "WRITE", "CREATE", "ALTER_CONFIGS")),
    ("GROUP", "READ"),
}
"""What the manual asks for."""

_PROTOCOLS = {
    "plain": "PLAINTEXT",
    "tls": "SSL",
    "mutual": "SSL",
    "sasl": "SASL_SSL",
    "clear": "SASL_PLAINTEXT",
    "scram256": "SASL_SSL",
    "misnamed": "SSL",  # it advertises a name that its certificate lacks
}
_MODULES = "org.apache.kafka.common.security"


def make_certificates(folder):
    """A CA, a server's for 127.0.0.1, a client's for `shop`, and one that the CA did not sign."""

    def openssl(*arguments):
        subprocess.run(["openssl", *arguments], cwd=folder, check=True, capture_output=True)

    def make(name, *more):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
        openssl("req", "-x509", *key, *files, "-subj", f"/CN={name}", *more)

    make("ca", "-addext", "keyUsage=keyCertSign")
    make("unrelated")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    make("server", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    make("shop", *signed)
    openssl("pkey", "-in", "shop.key", "-aes128", "-passout", "pass:word", "-out", "locked.key")


class SecuredKafka(daemons.Kafka):
    """One broker, with a port for each way in. Only a client with no name may do everything."""

    def __init__(self, home):
        super().__init__(home)
        make_certificates(home)
        self.ports = {name: free_port() for name in _PROTOCOLS} | {"plain": self.port}

    def start(self):
        super().start()
        self._admin = AdminClient({"bootstrap.servers": f"127.0.0.1:{self.port}", "log_level": 0})
        for mechanism in ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512:
            kind = ScramCredentialInfo(mechanism, 4096)
            user = UserScramCredentialUpsertion("shop", kind, PASSWORD.encode())
            self._admin.alter_user_scram_credentials([user])["shop"].result()

    def topic_with(self, rights):
        """The name of a topic that is not yet made, and of its group."""
        self.allow(topic := f"test-{secrets.token_hex(4)}", rights)
        return topic

    def allow(self, topic, rights):
        for kind, operation in rights:
            what = ResourceType[kind], topic, ResourcePatternType.LITERAL
            acl = AclBinding(
                *what, "User:shop", "*", AclOperation[operation], AclPermissionType.ALLOW
            )
            self._admin.create_acls([acl])[acl].result()
        # The broker hears of them from the controller a moment later.
        everyone = None, None, AclOperation.ANY, AclPermissionType.ANY
        of_topic = AclBindingFilter(ResourceType.ANY, topic, ResourcePatternType.LITERAL, *everyone)

        def known():
            acls = self._admin.describe_acls(of_topic).result()
            return {(acl.restype.name, acl.operation.name) for acl in acls}

        eventually(lambda: known() >= rights)

    def address(self, text, topic):
        """`text` as `--kafka` takes it, once its names in braces are filled in."""
        places = {name: f"127.0.0.1:{port}/{topic}" for name, port in self.ports.items()}
        return text.format(**places, login=LOGIN, ca=f"ssl_ca={self.home}/ca.pem", pems=self.home)

    def _command(self):
        (self.home / "both.pem").write_text(
            (self.home / "server.key").read_text() + (self.home / "server.pem").read_text()
        )
        lines = (f"{name}={value}\n" for name, value in self._properties().items())
        (self.home / "server.properties").write_text("".join(lines))
        java = ["env", f"JAVA_TOOL_OPTIONS={QUICK_JVM}", "java", "-Xmx512m"]
        java += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{self._jars}/*"]
        storage = ["kafka.tools.StorageTool", "format", "--config", "server.properties"]
        storage += ["--cluster-id", "tinyrec-secured-kafka-A", "--ignore-formatted"]
        subprocess.run([*java, *storage], cwd=self.home, check=True, capture_output=True)
        return [*java, "kafka.Kafka", "server.properties"]

    def _properties(self):
        listeners = ",".join(f"{name}://127.0.0.1:{port}" for name, port in self.ports.items())
        protocols = _PROTOCOLS | {"controller": "PLAINTEXT"}
        # JSON escapes what is not ASCII just as Java's properties do.
        plain = f"{_MODULES}.plain.PlainLoginModule required user_shop={json.dumps(PASSWORD)};"
        scram = f"{_MODULES}.scram.ScramLoginModule required;"
        logins = {"plain": plain, "scram-sha-256": scram, "scram-sha-512": scram}
        return {
            "node.id": 1,
            "process.roles": "broker,controller",
            "listeners": f"{listeners},controller://127.0.0.1:{self._controller_port}",
            "advertised.listeners": listeners.replace(
                "misnamed://127.0.0.1", "misnamed://localhost"
            ),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "inter.broker.listener.name": "plain",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@127.0.0.1:{self._controller_port}",
            "log.dirs": "logs",
            "num.network.threads": 1,
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": "both.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": "ca.pem",
            "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
            "listener.name.mutual.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": ",".join(logins).upper(),
            "listener.name.scram256.sasl.enabled.mechanisms": "SCRAM-SHA-256",
            **{
                f"listener.name.{listener}.{mechanism}.sasl.jaas.config": login
                for listener in ("sasl", "clear", "scram256")
                for mechanism, login in logins.items()
            },
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
        }


class SecuredRedis(daemons.Redis):
    """It has a port for TLS beside its plain one."""

    def __init__(self, home):
        super().__init__(home)
        make_certificates(home)
        self.tls_port = free_port()

    def address(self, text):
        """`text` as `--redis` takes it, once its names in braces are filled in."""
        places = {"tls": f"127.0.0.1:{self.tls_port}", "plain": f"127.0.0.1:{self.port}"}
        login = LOGIN.removeprefix("shop")
        return text.format(**places, login=login, ca=f"ssl_ca={self.home}/ca.pem", pems=self.home)

    def _command(self):
        tls = {"port": self.tls_port, "auth-clients": "no", "ca-cert-file": "ca.pem"}
        tls |= {"cert-file": "server.pem", "key-file": "server.key"}
        options = (word for name, value in tls.items() for word in (f"--tls-{name}", str(value)))
        return [*super()._command(), *options]

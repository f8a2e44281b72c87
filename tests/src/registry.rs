//! A real image registry inside the cluster.

use std::{fs, net::TcpStream};

use serde_json::{Value, json};

use crate::{Manifest, Namespace, cluster, manifest::pod, until};

/// Where a registry from [`Namespace::start_trusted_registry`] is.
pub const TRUSTED: &str = "10.244.0.1:5443";

impl Namespace {
    /// Starts the pod `registry` at an address of the first node, with more of its configuration.
    pub fn start_registry(&self, address: &str, more: Value) {
        let config = json!({
            "version": "0.1", "http": {"addr": address},
            "storage": {"filesystem": {"rootdirectory": "/tmp/images"}},
        });
        fs::write(self.host_folder().join("config"), config.with(more).to_string())
            .expect("write to the host folder");
        let server =
            json!({"name": "registry", "image": "localhost/registry:1", "args": ["/host/config"]});
        let on_node =
            json!({"hostNetwork": true, "nodeName": "node", "terminationGracePeriodSeconds": 1});
        until("an earlier registry to go", || TcpStream::connect(address).is_err());
        self.create(&pod("registry", self.pod_spec([server]).with(on_node)));
        until("the registry to listen", || TcpStream::connect(address).is_ok());
    }

    /// Starts one with no password, and with a certificate from the cluster's CA.
    pub fn start_trusted_registry(&self) {
        for file in ["apiserver.crt", "apiserver.key"] {
            fs::copy(cluster::folder().join("pki").join(file), self.host_folder().join(file))
                .expect("copy the certificate");
        }
        let tls = json!({"certificate": "/host/apiserver.crt", "key": "/host/apiserver.key"});
        self.start_registry(TRUSTED, json!({"http": {"tls": tls}}));
    }
}

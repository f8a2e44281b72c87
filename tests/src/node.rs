//! A second node, for as long as a test wants one.

use crate::{Install, cluster::script};

/// The node `node2`. Dropping it removes it, with all that runs there.
pub struct SecondNode<'a> {
    _install: &'a Install,
}

impl<'a> SecondNode<'a> {
    /// Its name.
    pub const NAME: &'static str = "node2";

    /// Starts it, with busybox as its only image.
    pub fn add(install: &'a Install) -> Self {
        script("add-node").run();
        Self { _install: install }
    }

    /// Loads an image archive, named from the root of the repository.
    pub fn load(&self, archive: &str) {
        script("load").arg(archive).env("CLUSTER_NODE", Self::NAME).run();
    }

    /// Its running containers in a namespace, as `NAMESPACE POD NAME`.
    pub fn containers(&self, namespace: &str) -> Vec<String> {
        let listing = script("containers").env("CLUSTER_NODE", Self::NAME).run();
        listing.lines().filter(|line| line.starts_with(namespace)).map(Into::into).collect()
    }

    /// Takes it off the network. Its containers run on.
    pub fn cut(&self) {
        script("cut-node").run();
    }

    /// Puts it back.
    pub fn mend(&self) {
        script("mend-node").run();
    }
}

impl Drop for SecondNode<'_> {
    fn drop(&mut self) {
        let output = script("remove-node").output();
        assert!(output.code == Some(0) || std::thread::panicking(), "{output:?}");
    }
}

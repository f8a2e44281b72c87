//! `explain namespace/NAME`: whose rights a restricted namespace cuts down.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::{
    ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, Subject,
};
use kube::{Api, Client, ResourceExt, api::ListParams};

use crate::{output::listed, release::Search};

/// What admission refuses there, as an API group, some verbs and some resources.
const GUARDED: [(&str, &[&str], &[&str]); 4] = [
    (
        "",
        &["create"],
        &["pods", "replicationcontrollers", "pods/attach", "pods/exec", "pods/portforward"],
    ),
    ("", &["patch", "update"], &["pods/ephemeralcontainers"]),
    ("batch", &["create", "patch", "update", "delete"], &["jobs", "cronjobs"]),
    (
        "apps",
        &["create", "patch", "update"],
        &["deployments", "replicasets", "statefulsets", "daemonsets"],
    ),
];

/// A sentence for each service account, user and group that has such a right and no `bypass`.
pub async fn needed(
    client: &Client,
    namespace: &str,
    search: &Search,
) -> kube::Result<Vec<String>> {
    let rights = rights(client, namespace).await?;
    let has_bypass = |who: &String| {
        rights.get(who).is_some_and(|it| allows(it, "lastcall.dev", "bypass", "consoles"))
    };
    let ours = search
        .release
        .as_ref()
        .map(|it| format!("ServiceAccount {}/{}-controller", it.namespace, it.name));
    let mut sentences = Vec::new();
    for (who, rules) in &rights {
        let home = who.strip_prefix("ServiceAccount ").and_then(|it| it.split('/').next());
        let groups = home.into_iter().flat_map(|it| {
            [
                format!("Group system:serviceaccounts:{it}"),
                "Group system:serviceaccounts".to_owned(),
            ]
        });
        let is_kubernetes = home == Some("kube-system")
            || who.starts_with("User system:kube-")
            || who == "Group system:nodes";
        let mut stands_for = groups.chain([who.clone(), "Group system:authenticated".to_owned()]);
        let lost = GUARDED.iter().flat_map(|(group, verbs, resources)| {
            resources
                .iter()
                .filter(|resource| verbs.iter().any(|verb| allows(rules, group, verb, resource)))
        });
        let lost = Vec::from_iter(BTreeSet::from_iter(lost));
        if !lost.is_empty()
            && !is_kubernetes
            && Some(who) != ours.as_ref()
            && !stands_for.any(|it| has_bypass(&it))
        {
            sentences.push(format!(
                "{who} needs the verb bypass to keep its rights on {}.",
                listed(&lost)
            ));
        }
    }
    Ok(sentences)
}

/// The rules that each subject is bound to in the namespace, except by the chart's console roles.
async fn rights(
    client: &Client,
    namespace: &str,
) -> kube::Result<BTreeMap<String, Vec<PolicyRule>>> {
    let all = ListParams::default();
    let others = ListParams::default().labels("app.kubernetes.io/component!=console");
    let mut roles = BTreeMap::new();
    for role in Api::<ClusterRole>::all(client.clone()).list(&others).await? {
        roles.insert(("ClusterRole".to_owned(), role.name_any()), role.rules);
    }
    for role in Api::<Role>::namespaced(client.clone(), namespace).list(&all).await? {
        roles.insert(("Role".to_owned(), role.name_any()), role.rules);
    }
    let wide = Api::<ClusterRoleBinding>::all(client.clone()).list(&all).await?.into_iter();
    let local =
        Api::<RoleBinding>::namespaced(client.clone(), namespace).list(&all).await?.into_iter();
    let mut rights = BTreeMap::<_, Vec<_>>::new();
    for (role, subjects) in
        wide.map(|it| (it.role_ref, it.subjects)).chain(local.map(|it| (it.role_ref, it.subjects)))
    {
        let rules = roles.get(&(role.kind, role.name)).cloned().flatten().unwrap_or_default();
        for Subject { kind, name, namespace: home, .. } in subjects.into_iter().flatten() {
            let home = (kind == "ServiceAccount")
                .then(|| format!("{}/", home.as_deref().unwrap_or(namespace)));
            rights
                .entry(format!("{kind} {}{name}", home.unwrap_or_default()))
                .or_default()
                .extend(rules.clone());
        }
    }
    Ok(rights)
}

fn allows(rules: &[PolicyRule], group: &str, verb: &str, resource: &str) -> bool {
    let has = |list: Option<&Vec<String>>, wanted: &str| {
        list.into_iter().flatten().any(|it| it == wanted || it == "*")
    };
    rules.iter().any(|it| {
        has(it.api_groups.as_ref(), group)
            && has(Some(&it.verbs), verb)
            && has(it.resources.as_ref(), resource)
    })
}

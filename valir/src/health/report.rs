//! What health checks found.

use std::fmt;

use serde::Serialize;

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum HealthStatus {
    /// Nothing is wrong.
    Healthy,
    /// Someone should look, but restarting this process or taking its traffic away would not help.
    Degraded,
    /// This process cannot do its work.
    Unhealthy,
}

/// The result of [`Health::check`](super::Health::check).
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct HealthReport {
    /// The worst of the checks.
    pub status: HealthStatus,
    /// Each check.
    pub checks: Vec<CheckReport>,
}

/// What one check found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CheckReport {
    /// The check.
    pub name: String,
    /// Its tags.
    pub tags: Vec<String>,
    /// Its verdict.
    pub status: HealthStatus,
    /// What is wrong, unless it is healthy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl HealthReport {
    /// Whether it is healthy or only degraded, so that a probe should pass.
    pub fn is_ok(&self) -> bool {
        self.status != HealthStatus::Unhealthy
    }

    /// The check with this name.
    pub fn get(&self, name: &str) -> Option<&CheckReport> {
        self.checks.iter().find(|check| check.name == name)
    }
}

impl fmt::Display for HealthStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Healthy => "healthy",
            Self::Degraded => "degraded",
            Self::Unhealthy => "unhealthy",
        })
    }
}

//! A certificate authority of a test's own.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::Home;

pub(crate) struct Authority<'a> {
    home: &'a Home,
    issuer: CertifiedIssuer<'static, KeyPair>,
}

impl<'a> Authority<'a> {
    /// Makes an authority whose certificate is in `NAME.pem`.
    pub(crate) fn new(home: &'a Home, name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        home.write(&format!("{name}.pem"), issuer.pem());
        Self { home, issuer }
    }

    /// Writes `NAME.pem` and `NAME.key`, for loopback and for the address that a test's own network has.
    pub(crate) fn issue(&self, name: &str) {
        self.issue_for_days(name, -1..36_500);
    }

    /// The certificate is valid between two midnights, which are counted from the last one.
    pub(crate) fn issue_for_days(&self, name: &str, days: std::ops::Range<i64>) {
        let midnight = |days: i64| {
            let date =
                jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now()).date() + jiff::Span::new().days(days);
            rcgen::date_time_ymd(date.year().into(), date.month() as u8, date.day() as u8)
        };
        let key = KeyPair::generate().unwrap();
        let mut params = CertificateParams::new(["127.0.0.1".into(), "192.0.2.1".into()]).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        params.not_before = midnight(days.start);
        params.not_after = midnight(days.end);
        self.home.write(&format!("{name}.pem"), params.signed_by(&key, &self.issuer).unwrap().pem());
        self.home.write(&format!("{name}.key"), key.serialize_pem());
    }
}

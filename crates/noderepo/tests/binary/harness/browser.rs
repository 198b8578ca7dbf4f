//! Chromium, driven over WebDriver. Elements are found by what they say, as a user finds them.

use reqwest::blocking::Client;
use serde_json::{Value, json};

use super::{Home, Process, eventually, text};

pub(crate) const ENTER: &str = "\u{e007}";

pub(crate) struct Browser {
    client: Client,
    session: String,
    _driver: Process,
}

impl Browser {
    /// Starts a browser that can look up no name, and so reaches nothing but loopback.
    pub(crate) fn start(home: &Home) -> Self {
        let mut command = home.program("chromedriver");
        command.arg("--port=0");
        let mut driver = Process::start(command);
        let started = driver.stdout.wait_for("started successfully");
        let port = started.trim_end_matches('.').rsplit(' ').next().unwrap();
        let client = Client::builder().no_proxy().tls_certs_only([]).timeout(super::PATIENCE).build().unwrap();
        let mut browser = Self { client, session: format!("http://127.0.0.1:{port}/session"), _driver: driver };
        let arguments = [
            "--headless",
            "--no-sandbox",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        let wanted = json!({"goog:chromeOptions": {"args": arguments}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let session = browser.call("", &json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        browser.session += &format!("/{}", text(&session["sessionId"]));
        browser
    }

    fn call(&self, path: &str, body: &Value) -> Result<Value, String> {
        let response = self.client.post(format!("{}{path}", self.session)).json(body).send().unwrap();
        let is_done = response.status().is_success();
        let value = response.json::<Value>().unwrap()["value"].take();
        if is_done { Ok(value) } else { Err(value["message"].to_string()) }
    }

    pub(crate) fn open(&self, url: &str) {
        self.call("/url", &json!({"url": url})).unwrap();
    }

    pub(crate) fn evaluate(&self, expression: &str) -> Value {
        self.call("/execute/sync", &json!({"script": format!("return {expression}"), "args": []})).unwrap()
    }

    #[track_caller]
    fn act(&self, xpath: &str, action: &str, body: &Value) {
        eventually(xpath, || {
            let found = self.call("/element", &json!({"using": "xpath", "value": xpath}))?;
            self.call(&format!("/element/{}/{action}", text(found.as_object().unwrap().values().next().unwrap())), body)
        });
    }

    #[track_caller]
    pub(crate) fn click(&self, words: &str) {
        self.act(&format!("//*[self::a or self::button][not(@disabled)][.='{words}']"), "click", &json!({}));
    }

    #[track_caller]
    pub(crate) fn enter(&self, field: &str, keys: &str) {
        self.act(&format!("//input[@name='{field}']"), "value", &json!({"text": keys}));
    }

    /// Waits until the page says this, and gives all that it says.
    #[track_caller]
    pub(crate) fn sees(&self, words: &str) -> String {
        eventually(words, || {
            let page = Vec::from_iter(text(&self.evaluate("document.body.innerText")).split_whitespace()).join(" ");
            if page.contains(words) { Ok(page) } else { Err(page) }
        })
    }

    /// What scripts have thrown or were forbidden since this was last asked. A request that was refused is neither.
    pub(crate) fn faults(&self) -> Vec<Value> {
        let log = self.call("/se/log", &json!({"type": "browser"})).unwrap();
        super::items(&log).iter().filter(|entry| entry["source"] != "network").cloned().collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.client.delete(&self.session).send();
    }
}

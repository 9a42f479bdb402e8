// Tries the page as a user would: node check.cjs SITE CHROMIUM, from the top of the checkout.
const assert = require("node:assert/strict");
const { chromium } = require("playwright-core");

const [site, executablePath] = process.argv.slice(2);

async function check(page) {
  // The browser is handed the site's files, so nothing has to listen on a port.
  await page.route("**/*", (route) => route.fulfill({ path: site + new URL(route.request().url()).pathname }));
  await page.goto("http://localhost/index.html");
  const says = (words) => page.locator("#status", { hasText: words }).waitFor();

  await page.setInputFiles("#file", "testdata/trips.parquet");
  await says("8 of 8 rows");
  await page.fill("#filter", "fare > 200");
  await page.click("button");
  await says("1 of 8 rows");
  const names = await page.locator("th").allTextContents();
  const cells = await page.locator("td").allTextContents();
  assert.equal(cells[names.indexOf("fare")], "240.0");

  await page.fill("#filter", "");
  await page.setInputFiles("#file", "README.md");
  await says("not a Parquet file");
  await page.setInputFiles("#file", "testdata/pyarrow/nested-sparse.delta_length_byte_array-zstd-v1.parquet");
  await says("80 of 80 rows");
  console.log("The page shows and filters rows.");
}

// No name resolves, so the browser reaches nothing beyond the page.
chromium
  .launch({ executablePath, args: ["--host-resolver-rules=MAP * ~NOTFOUND"] })
  .then((browser) => browser.newPage().then(check).finally(() => browser.close()));

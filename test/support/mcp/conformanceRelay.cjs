// The suite's client command. It hands its scenario to the test's own process, which has Bridle loaded already.
const [port, url] = process.argv.slice(2)
const { MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT: context = "{}" } = process.env

require("node:http")
  .request({ host: "127.0.0.1", port, method: "POST" }, ({ statusCode }) => process.exit(statusCode === 200 ? 0 : 1))
  .end(JSON.stringify({ scenario, url, context: JSON.parse(context) }))

// Preloaded into the conformance suite, whose servers would listen on every interface.
// Giving `listen` a host would make it asynchronous, and the suite reads the port straight after it.
const { Server } = require("node:net")

const bind = Server.prototype._listen2
if (typeof bind !== "function") throw new Error("This Node gives no way to keep the suite on loopback.")
Server.prototype._listen2 = function (_address, port, _family, ...rest) {
  bind.call(this, "127.0.0.1", port, 4, ...rest)
  console.error(`listening on ${this.address().address}`)
}

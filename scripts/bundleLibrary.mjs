// Joins the compiled modules into `dist/node`, which is what Node imports: finding and linking hundreds of small
// modules costs it more than running them. Other tools, such as a bundler for the browser, get the modules as they are.
import * as fs from "node:fs"
import * as path from "node:path"
import { rollup } from "rollup"

export const bundleLibrary = async () => {
  const { exports } = JSON.parse(fs.readFileSync("package.json", "utf8"))
  const bundle = await rollup({
    input: Object.values(exports).flatMap((entry) => (entry.node ? [entry.default] : [])),
    external: (id) => !id.startsWith(".") && !path.isAbsolute(id),
    treeshake: false
  })
  await bundle.write({
    dir: "dist/node",
    chunkFileNames: "parts/[name].js",
    hoistTransitiveImports: false,
    // Whatever is loaded on first use stays in a file of its own.
    manualChunks: { core: [exports["."].default] }
  })
}

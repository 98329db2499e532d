// Bundles the console's page, and the script of a client half's frame, for the server to read from dist/console.
import * as fs from "node:fs"
import { build } from "esbuild"

const source = "src/programs/console"

/** Returns the files that it bundled. */
export const buildConsole = async () => {
  const { metafile } = await build({
    entryPoints: { console: `${source}/main.tsx`, frame: `${source}/frame/main.tsx` },
    outdir: "dist/console",
    bundle: true,
    metafile: true,
    minify: true,
    target: "es2022",
    jsx: "automatic",
    define: { "process.env.NODE_ENV": '"production"' },
    logLevel: "warning"
  })
  for (const file of ["index.html", "icon.svg"]) fs.copyFileSync(`${source}/${file}`, `dist/console/${file}`)
  return Object.keys(metafile.inputs)
}

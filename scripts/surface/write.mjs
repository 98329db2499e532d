// Rewrites the report of the public surface from the build in dist/.
import * as fs from "node:fs"
import * as path from "node:path"
import { readSurface, reportFile } from "./report.mjs"

const projectRoot = path.resolve(import.meta.dirname, "../..")
fs.writeFileSync(path.join(projectRoot, reportFile), (await readSurface(projectRoot)).report)
console.log(`Wrote ${reportFile}. Read its diff: a changed or removed line may break someone's program.`)

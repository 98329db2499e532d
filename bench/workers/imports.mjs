// Starting Node and importing some modules.
import { cpuMs, finish, job } from "./worker.mjs"

await Promise.all(job.modules.map((name) => import(name)))
finish({ cpu: cpuMs() })

export * as Cluster from "./programs/cluster/Cluster.js"
export * as Database from "./programs/cluster/Database.js"
export { DatabaseError } from "./services/Database.js"

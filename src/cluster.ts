export * as ClusterLive from "./programs/cluster/ClusterLive.js"
export * as DatabaseLive from "./programs/cluster/DatabaseLive.js"
export { ClusterNode, type ClusterNodeService, Database, DatabaseError } from "./services/Cluster.js"

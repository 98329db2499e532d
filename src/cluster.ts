export * as ClusterLive from "./programs/host/cluster/ClusterLive.js"
export * as DatabaseLive from "./programs/host/cluster/DatabaseLive.js"
export { ClusterNode, type ClusterNodeService, Database, DatabaseError } from "./services/Cluster.js"

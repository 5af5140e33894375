package peers

import (
	"maps"
	"strconv"
)

// java returns the start of a command line for a small JVM that starts quickly
// and writes only to a temporary folder.
func java(t TB, args ...string) []string {
	t.Helper()
	dir := t.TempDir()
	return append([]string{
		"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xmx512m",
		"-Duser.home=" + dir, "-Djava.io.tmpdir=" + dir,
	}, args...)
}

// springBoot returns the command line of a Spring Boot jar. Later sets of
// properties override earlier ones.
func springBoot(t TB, jar string, port int, sets ...map[string]string) []string {
	t.Helper()
	properties := map[string]string{
		"server.address":          "127.0.0.1",
		"server.port":             strconv.Itoa(port),
		"spring.main.banner-mode": "off",
	}
	for _, set := range sets {
		maps.Copy(properties, set)
	}
	args := java(t, "-jar", Binary(t, jar))
	for key, value := range properties {
		args = append(args, "--"+key+"="+value)
	}
	return args
}

//! Picking a specialist agent by a prompt's keywords.

use crate::keywords::Words;

/// Keywords are parted by commas. Spellings of one keyword are parted by `|`, and count once.
const SPECIALISTS: &[(&str, &str)] = &[
    (
        "debug",
        "debug|debugging,bug|bugs,crash|crashes|crashed|crashing,stack trace|stacktrace|backtrace|traceback,\
         root cause,exception,panic|panics,segfault|segmentation fault,reproduce|repro,deadlock,regression,\
         调试,崩溃|闪退,堆栈|调用栈,根因|根本原因,异常,报错,复现,排查,死锁",
    ),
    (
        "security",
        "security|insecure,vulnerability|vulnerabilities|vulnerable,xss,csrf,ssrf,cve,owasp,injection,exploit,audit,\
         threat model,pentest|penetration test,privilege escalation,漏洞,安全,审计,注入,渗透,越权|提权,威胁",
    ),
    (
        "devops",
        "devops,docker|dockerfile,kubernetes|k8s,helm,terraform,ansible,ci,pipeline,github actions,nginx,\
         deploy|deploys|deployment|deploying,infrastructure,rollout,部署,运维,容器,流水线,持续集成,镜像,集群",
    ),
    (
        "test",
        "unit test|unit tests,integration test|integration tests,e2e|end to end,test case|test cases,test suite,\
         coverage,flaky,tdd,mock|mocks,fixture|fixtures,write tests|add tests,\
         单元测试|单测,集成测试,端到端,测试用例,覆盖率,编写测试|写测试",
    ),
    (
        "perf",
        "performance|perf,slow|slower,latency,throughput,bottleneck|bottlenecks,profiling|profiler|flamegraph,\
         benchmark|benchmarks,optimize|optimise|optimization|optimisation,memory leak|memory usage,speed up,\
         性能,延迟,吞吐,瓶颈,优化,卡顿|太慢|很慢,内存泄漏,基准测试|压测",
    ),
    (
        "architect",
        "architecture|architectural,system design,design pattern|design patterns,coupling|decouple,scalability,\
         microservice|microservices,monolith,module boundaries,circular dependency|circular dependencies,\
         trade off|trade offs|tradeoff|tradeoffs,架构,系统设计,设计模式,耦合|解耦,微服务,可扩展,模块划分,循环依赖",
    ),
];

/// A prompt says what it wants near its start; what is pasted after that would only add noise and time.
const MAX_CHARS: usize = 4_000;

/// The specialist with the most keywords in a prompt, if it has at least two. A tie goes to the one listed first.
pub fn route(prompt: &str) -> Option<&'static str> {
    let words = Words::new(&prompt.chars().take(MAX_CHARS).collect::<String>());
    let count =
        |keywords: &str| keywords.split(',').filter(|forms| forms.split('|').any(|form| words.has(form))).count();
    let counts = SPECIALISTS.iter().rev().map(|(name, keywords)| (*name, count(keywords)));
    counts.filter(|(_, count)| *count >= 2).max_by_key(|(_, count)| *count).map(|(name, _)| name)
}

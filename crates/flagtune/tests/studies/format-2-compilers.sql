PRAGMA application_id = 1718380404;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE campaign (
    id INTEGER PRIMARY KEY,
    last_used INTEGER NOT NULL, -- the highest is the current campaign
    provenance TEXT NOT NULL,
    options TEXT NOT NULL,
    setup TEXT NOT NULL,
    budget REAL, -- seconds
    most_trials INTEGER,
    spent REAL NOT NULL DEFAULT 0,
    effort TEXT,
    conclusion TEXT
) STRICT;
INSERT INTO "campaign" VALUES(1,2,'{"the CPU":"AMD EPYC","the build''s files or flags":"e504edfb18d724b8f5e6d5ae280db6dc","the compiler clang-19":"4809f192dfde901d1dba43f602579887","the compiler gcc":"5664e4573b5262b402360c19ab21eb4d","the file a.c":"fe660b3195408d5125d5d53f60e38f0e","the option `compiler`":"d69d5317cdbc90e05694733ed1b8d8d8","the option `exclude`":"4c012deb5ec05334d45ee020bc21f2c5","the option `include`":"0b952dbfd58d62c9d8bb0c761a7f9d01","the option `metric`":"a404e26a957e465aca693ecae1479ac8","the option `sources`":"6fbcaeb67766eac6d149cd392e66e7a0","the options that can be tried":"fae929343d5ed336727fe8eeba87237b","what the baseline prints":"0f933b712ccfac20"}','{"compiler":["gcc","clang-19"],"exclude":["*"],"include":["-DQUICK"],"metric":"cost (.)","model":"none","sources":["a.c"],"trials":8}','{"subject":{"sources":{"sources":["a.c"],"flags":["-O3"],"compiler":"gcc"}},"compiler":{"command":"gcc","family":"gcc","version":"12.2.0","target":"x86_64-linux-gnu","identity":"5664e4573b5262b402360c19ab21eb4d"},"baseline":{"recipe":{"compiler":null,"flags":[],"files":{},"pgo":false,"parameters":{}},"parameters":{}},"workloads":[{"run":"{exe}","weight":1.0,"held-out":false}],"objective":"metric","maximize":false,"versus":null,"axes":[{"dimension":{"name":"--compiler","domain":{"choice":{"count":2}},"default":0.0,"group":"","weight":0.0,"requires":null,"in_code":false},"labels":["gcc","clang-19"]},{"dimension":{"name":"-DQUICK","domain":{"choice":{"count":2}},"default":0.0,"group":"included","weight":3.0,"requires":[0,0.0],"in_code":true},"labels":["","-DQUICK"]},{"dimension":{"name":"clang-19: -DQUICK","domain":{"choice":{"count":2}},"default":0.0,"group":"included","weight":3.0,"requires":[0,1.0],"in_code":true},"labels":["","-DQUICK"]}],"hot_files":[],"checks":["`{exe}`: exit status; stdout (12 bytes) compared exactly; 1 field masked, as in `cost <time>`"],"cpu":"AMD EPYC","notes":[]}',NULL,8,0.958109161,'{"techniques":[{"technique":"lever","trials":2,"wins":1},{"technique":"normal mutation","trials":1,"wins":0}],"rounds":[],"skipped":0,"skipped_cost":0.0,"test_run":null,"screens":[],"estimated_seconds_saved":0.0,"joules":null,"estimated_joules_saved":null,"first_trial_after":0.411979175,"own_cpu_seconds":0.101715325,"own_peak_memory":23732224}','{"proof":{"variant":{"recipe":{"compiler":{"command":"clang-19","family":"clang","version":"19.1.7","target":"x86_64-pc-linux-gnu","identity":"4809f192dfde901d1dba43f602579887"},"flags":["-DQUICK"],"files":{},"pgo":false,"parameters":{}},"parameters":{}},"code":"8042adb5424d61a27edb8357a3211983904123b32a474c00de1851649d4bac41","baseline_code":"618c0e655c9e796d009211595e525c72939441a66e43457e5bd3235bae718d83","gain":{"speedup":2.0,"interval":[2.0,2.0]},"rounds":40,"runs":[[1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0],[2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0]],"workloads":[{"run":"{exe}","held_out":false,"baseline":[2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0],"tuned":[1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0],"speedup":2.0,"interval":[2.0,2.0]}],"footprints":[{"flash":1896,"ram":592},{"flash":1888,"ram":592}],"ablations":[["-DQUICK",{"recipe":{"compiler":{"command":"clang-19","family":"clang","version":"19.1.7","target":"x86_64-pc-linux-gnu","identity":"4809f192dfde901d1dba43f602579887"},"flags":[],"files":{},"pgo":false,"parameters":{}},"parameters":{}}]]},"is_reopened":false,"breaks_limits":false,"levels":[{"name":"-O2","speedup":1.0,"interval":[1.0,1.0],"changes_output":false,"runs":[1.0,1.0],"key":"8b93626105143e88d1bcc2890847095534f50bd64f954bb78dac08aef7c57e6d"},{"name":"-O3","speedup":1.0,"interval":[1.0,1.0],"changes_output":false,"runs":[1.0,1.0],"key":"8b93626105143e88d1bcc2890847095534f50bd64f954bb78dac08aef7c57e6d"},{"name":"-Os","speedup":1.0,"interval":[1.0,1.0],"changes_output":false,"runs":[1.0,1.0],"key":"8b70e2dbe787c5bd7100963956969a045c5e99c05a7bf44645568b49b223324b"}],"probes":[],"front":[],"effects":[],"rejected":[],"notes":[],"checks":["`{exe}`: exit status; stdout (12 bytes) compared exactly; 1 field masked, as in `cost <time>`"]}');
CREATE TABLE ordering (
    campaign INTEGER PRIMARY KEY REFERENCES campaign,
    state TEXT NOT NULL
) STRICT;
CREATE TABLE trial (
    id INTEGER PRIMARY KEY,
    campaign INTEGER NOT NULL REFERENCES campaign,
    stage TEXT NOT NULL CHECK (stage IN ('baseline', 'search', 'shorten')),
    technique TEXT NOT NULL,
    worker TEXT NOT NULL,
    ended REAL NOT NULL, -- seconds into the campaign
    point TEXT NOT NULL, -- [[index of an axis in the setup, value], ...]
    code TEXT, -- a hash of the linked code and the run commands
    standing TEXT NOT NULL,
    samples TEXT NOT NULL,
    features TEXT NOT NULL,
    win TEXT -- set if it took the lead
) STRICT;
INSERT INTO "trial" VALUES(1,1,'baseline','baseline','local',0.410863994,'[]','"8b93626105143e88d1bcc2890847095534f50bd64f954bb78dac08aef7c57e6d"','{"measured":{"total":0.0,"versus":0.0,"excess":-0.0}}','[]','[]',NULL);
INSERT INTO "trial" VALUES(2,1,'search','lever: -DQUICK','local',0.434592388,'[[1,1.0]]','"8b93626105143e88d1bcc2890847095534f50bd64f954bb78dac08aef7c57e6d"','{"measured":{"total":0.0,"versus":0.0,"excess":-0.0}}','[]','[]',NULL);
INSERT INTO "trial" VALUES(3,1,'search','lever: clang-19: -DQUICK','local',0.672228668,'[[0,1.0],[2,1.0]]','"cc93d407a2cec26eea753a78e47a72cdda6013d06f5e8863fc7f410af264e7c6"','{"measured":{"total":-0.6931471805599453,"versus":0.0,"excess":-0.0}}','[-0.6931471805599453]','[]','{"over":[],"leader":{"point":[[0,1.0],[2,1.0]],"score":{"total":-0.6931471805599453,"versus":0.0,"excess":-0.0},"margin":0.0},"variant":{"recipe":{"compiler":{"command":"clang-19","family":"clang","version":"19.1.7","target":"x86_64-pc-linux-gnu","identity":"4809f192dfde901d1dba43f602579887"},"flags":["-DQUICK"],"files":{},"pgo":false,"parameters":{}},"parameters":{}}}');
INSERT INTO "trial" VALUES(4,1,'search','normal mutation','local',0.754723907,'[[0,1.0]]','"5c0bca3d6dd12ddb403a427376804ad2ce5cb0bf98a8cf0240cd9d2532cb2847"','{"measured":{"total":0.0,"versus":0.0,"excess":-0.0}}','[0.0]','[]',NULL);
INSERT INTO "trial" VALUES(5,1,'shorten','shorten','local',0.759272526,'[[0,1.0]]','"5c0bca3d6dd12ddb403a427376804ad2ce5cb0bf98a8cf0240cd9d2532cb2847"','{"measured":{"total":0.0,"versus":0.0,"excess":-0.0}}','[]','[]',NULL);
CREATE INDEX trial_by_campaign ON trial (campaign);
COMMIT;

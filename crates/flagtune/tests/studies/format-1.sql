PRAGMA application_id = 1718380404;
PRAGMA user_version = 1;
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
INSERT INTO "campaign" VALUES(1,3,'{"the CPU":"AMD EPYC","the build''s files or flags":"885f5185678e30c9fc3d0be17018085c","the compiler cc":"5664e4573b5262b402360c19ab21eb4d","the file a.c":"f3a52e15dc4c66eea0a4a06dfa208cd5","the option `exclude`":"4c012deb5ec05334d45ee020bc21f2c5","the option `include`":"0b952dbfd58d62c9d8bb0c761a7f9d01","the option `metric`":"a404e26a957e465aca693ecae1479ac8","the option `parameter`":"c3e811ccddbbc0a171e572b298c3288f","the option `sources`":"6fbcaeb67766eac6d149cd392e66e7a0","the option `versus`":"62ea0d6a19c6c3e97dc7b8732d246327","the options that can be tried":"41540e833a93494d566b6de7cb7b7252","what the baseline prints":"2b472bd534249103"}','{"exclude":["*"],"include":["-DQUICK"],"metric":"cost (.)","parameter":[{"default":null,"flag":"-DTILE={}","log":false,"name":"tile","range":null,"values":[8,16,32]}],"sources":["a.c"],"trials":5,"versus":"size"}','{"subject":{"sources":{"sources":["a.c"],"flags":["-O3"],"compiler":null}},"compiler":{"command":"cc","family":"gcc","version":"12.2.0","target":"x86_64-linux-gnu","identity":"5664e4573b5262b402360c19ab21eb4d"},"baseline":{"recipe":{"compiler":null,"flags":["-DTILE=8"],"files":{},"pgo":false,"parameters":{}},"parameters":{"tile":8}},"workloads":[{"run":"{exe}","weight":1.0,"held-out":false}],"objective":"metric","maximize":false,"versus":"size","axes":[{"dimension":{"name":"-DQUICK","domain":{"choice":{"count":2}},"default":0.0,"group":"included","weight":3.0,"requires":null,"in_code":true},"labels":["","-DQUICK"]},{"dimension":{"name":"tile","domain":{"choice":{"count":3}},"default":0.0,"group":"","weight":1.0,"requires":null,"in_code":false},"labels":["8","16","32"]}],"hot_files":[],"checks":["`{exe}`: exit status; stdout (16 bytes) compared exactly; 1 field masked, as in `cost <time>`"],"cpu":"AMD EPYC"}',NULL,5,1.359704105,'{"techniques":[{"technique":"differential evolution","trials":1,"wins":0},{"technique":"group mutation","trials":1,"wins":1},{"technique":"lever","trials":1,"wins":1},{"technique":"normal mutation","trials":1,"wins":0},{"technique":"uniform mutation","trials":1,"wins":0}],"rounds":[],"skipped":0,"skipped_cost":0.0,"test_run":null,"screens":[],"estimated_seconds_saved":0.0,"joules":null,"estimated_joules_saved":null,"first_trial_after":0.563307531,"own_cpu_seconds":0.338630819,"own_peak_memory":33116160}','{"proof":{"variant":{"recipe":{"compiler":null,"flags":["-DQUICK","-DTILE=16"],"files":{},"pgo":false,"parameters":{}},"parameters":{"tile":16}},"code":"27b074396bc8550998fcc173d05bb2281d958912e90bb739690c7fa9c412e3b9","baseline_code":"8245dce56cd213200207685b4fdc14ff41459a7884312b0a55b70b980a3dad99","gain":{"speedup":4.0,"interval":[4.0,4.0]},"rounds":40,"workloads":[{"run":"{exe}","held_out":false,"baseline":[8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0,8.0],"tuned":[2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0],"speedup":4.0,"interval":[4.0,4.0]}],"footprints":[{"flash":1905,"ram":592},{"flash":1905,"ram":592}],"ablations":[["-DQUICK",{"recipe":{"compiler":null,"flags":["-DTILE=16"],"files":{},"pgo":false,"parameters":{}},"parameters":{"tile":16}}],["tile=16",{"recipe":{"compiler":null,"flags":["-DQUICK","-DTILE=8"],"files":{},"pgo":false,"parameters":{}},"parameters":{"tile":8}}]]},"is_reopened":false,"breaks_limits":false,"levels":[{"name":"-O2","speedup":1.0,"interval":[1.0,1.0],"changes_output":false},{"name":"-O3","speedup":1.0,"interval":[1.0,1.0],"changes_output":false},{"name":"-Os","speedup":1.0,"interval":[1.0,1.0],"changes_output":false}],"probes":[],"front":[{"settings":["-DQUICK","-DTILE=16","tile=16"],"speedup":4.0,"interval":[4.0,4.0],"versus":1.0}],"effects":[{"name":"-DQUICK","speedup":2.0,"interval":[2.0,2.0],"changes_output":false},{"name":"tile=16","speedup":2.0,"interval":[2.0,2.0],"changes_output":false}],"rejected":[],"notes":[],"checks":["`{exe}`: exit status; stdout (16 bytes) compared exactly; 1 field masked, as in `cost <time>`"]}');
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
INSERT INTO "trial" VALUES(1,1,'baseline','baseline','local',0.557703602,'[]','"33df3ba520551cf577e46a9faa4298f5d83e29f81e046d20192e13b83a3d8367"','{"measured":{"total":0.0,"versus":0.0,"excess":-0.0}}','[]','[]',NULL);
INSERT INTO "trial" VALUES(2,1,'search','lever: -DQUICK','local',0.698479995,'[[0,1.0]]','"fe8f7bba42884be83d80c71f682c42e008cb59a9fd35e46eab2391c7f5d64704"','{"measured":{"total":-0.6931471805599453,"versus":0.0,"excess":-0.0}}','[-0.6931471805599453]','[]','{"over":[],"leader":{"point":[[0,1.0]],"score":{"total":-0.6931471805599453,"versus":0.0,"excess":-0.0},"margin":0.0},"variant":{"recipe":{"compiler":null,"flags":["-DQUICK","-DTILE=8"],"files":{},"pgo":false,"parameters":{}},"parameters":{"tile":8}}}');
INSERT INTO "trial" VALUES(3,1,'search','group mutation','local',0.762462476,'[[0,1.0],[1,1.0]]','"1c43b6a18b8e92fb511443fd27ba79e3c8faaac25e693ce9547f6d16b23193b7"','{"measured":{"total":-1.3862943611198906,"versus":0.0,"excess":-0.0}}','[-1.3862943611198906]','[]','{"over":[[0,1.0]],"leader":{"point":[[0,1.0],[1,1.0]],"score":{"total":-1.3862943611198906,"versus":0.0,"excess":-0.0},"margin":0.0},"variant":{"recipe":{"compiler":null,"flags":["-DQUICK","-DTILE=16"],"files":{},"pgo":false,"parameters":{}},"parameters":{"tile":16}}}');
INSERT INTO "trial" VALUES(4,1,'search','differential evolution','local',0.829186409,'[[1,2.0]]','"108bd203d9e92937c8c83e815a3b9a0f7f98cecd5cabb54a449c0c020c7e6a55"','{"rejected":{"cause":"output","detail":"stdout line 1: expected `result 0`, found `result 1`"}}','[]','[]',NULL);
INSERT INTO "trial" VALUES(5,1,'search','uniform mutation','local',0.836999684,'[[0,1.0],[1,2.0]]','"a89414b1f6a42cef7d57db8ed22461c8a5dd0e205f4c04d9204521ec66c4638d"','{"rejected":{"cause":"output","detail":"stdout line 1: expected `result 0`, found `result 1`"}}','[]','[]',NULL);
INSERT INTO "trial" VALUES(6,1,'search','normal mutation','local',0.859985308,'[[1,1.0]]','"fe8f7bba42884be83d80c71f682c42e008cb59a9fd35e46eab2391c7f5d64704"','{"measured":{"total":-0.6931471805599453,"versus":0.0,"excess":-0.0}}','[]','[]',NULL);
INSERT INTO "trial" VALUES(7,1,'shorten','shorten','local',0.87060176,'[[0,1.0]]','"fe8f7bba42884be83d80c71f682c42e008cb59a9fd35e46eab2391c7f5d64704"','{"measured":{"total":-0.6931471805599453,"versus":0.0,"excess":-0.0}}','[]','[]',NULL);
INSERT INTO "trial" VALUES(8,1,'shorten','shorten','local',0.872319746,'[[1,1.0]]','"fe8f7bba42884be83d80c71f682c42e008cb59a9fd35e46eab2391c7f5d64704"','{"measured":{"total":-0.6931471805599453,"versus":0.0,"excess":-0.0}}','[]','[]',NULL);
CREATE INDEX trial_by_campaign ON trial (campaign);
COMMIT;
